"""What `serve` says when it is ready."""

import sys

from mailward.domain.usecases.accounts.credentials import Issued, sign_in_token
from mailward.domain.usecases.accounts.owners import ensure_first_owner
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.views.accounts import sign_in_link
from mailward.ports.model import Model
from mailward.ports.transport import Transport


async def welcome(core: Core, settings: Settings, model: Model | None, transport: Transport) -> str:
    replies = transport.name if transport.delivers else f"NOT DELIVERED, kept in {settings.maildir}"
    lines = [
        "Mailward is ready.",
        f"  Mailbox  {settings.base_url}/email",
        f"  SMTP     {settings.smtp_host}:{settings.smtp_port}, for @{settings.domain}",
        f"  Model    {model.name if model else 'none (MAILWARD_MODEL)'}",
        f"  Replies  {replies}",
        "",
    ]
    email = settings.owner_email or settings.placeholder_address
    # What is not a terminal is a log, which keeps a token and shows it to others.
    shows_token = settings.first_token == "terminal" and sys.stdout.isatty()
    first = await ensure_first_owner(core, email, with_token=shows_token)
    if first is not None:
        lines.append(f"This is the first start, so the owner {email} was created.")
        if not settings.owner_email:
            lines.append("To get alerts, give it your own address: `mailward owner email ADDRESS`.")
    if not isinstance(first, Issued):
        return "\n".join(
            [*lines, "To sign in, run `mailward login`. For an API token, `mailward owner token`."]
        )
    link = sign_in_link(settings.base_url, await sign_in_token(core, first.credential.owner_id))
    return "\n".join(
        [
            *lines,
            "Open this link to sign in, create an agent and send it a test mail:",
            f"  {link}",
            "It works once; `mailward login` makes another. The owner's API token is shown only now:",
            f"  {first.token}",
        ]
    )
