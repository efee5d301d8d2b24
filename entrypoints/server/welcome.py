"""What `serve` says when it is ready."""

from uuid import UUID

from mailward.domain.usecases.accounts.credentials import sign_in_token
from mailward.domain.usecases.accounts.owners import ensure_first_owner
from mailward.entrypoints.wiring.services import Services


async def sign_in_link(services: Services, owner_id: UUID) -> str:
    return f"{services.settings.base_url}/signin?token={await sign_in_token(services.core, owner_id)}"


async def welcome(services: Services) -> str:
    settings = services.settings
    replies = (
        services.transport.name
        if services.transport.delivers
        else f"NOT DELIVERED, kept in {settings.maildir}"
    )
    lines = [
        "Mailward is ready.",
        f"  Mailbox  {settings.base_url}/email",
        f"  SMTP     {settings.smtp_host}:{settings.smtp_port}, for @{settings.domain}",
        f"  Model    {services.model.name if services.model else 'none (MAILWARD_MODEL)'}",
        f"  Replies  {replies}",
        "",
    ]
    email = settings.owner_email or f"owner@{settings.domain}"
    if (first := await ensure_first_owner(services.core, email)) is None:
        return "\n".join([*lines, "To sign in, run `mailward login`."])
    return "\n".join(
        [
            *lines,
            f"This is the first start, so the owner {email} was created.",
            "Open this link to sign in, create an agent and send it a test mail:",
            f"  {await sign_in_link(services, first.credential.owner_id)}",
            "It works once; `mailward login` makes another. The owner's API token is shown only now:",
            f"  {first.token}",
        ]
    )
