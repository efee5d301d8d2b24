"""Signing in to a mailbox that takes no password."""

import click
import uvloop

from mailward.domain.errors import Code, Refusal
from mailward.entrypoints.cli.terminal import harmless
from mailward.entrypoints.settings.values import read_address
from mailward.entrypoints.wiring import set_up

_PREPARATION = {
    "google": """\
First make an OAuth client in the Google Cloud console, under Google Auth Platform:
  1. Set the audience to Internal. An External application in testing loses its tokens after 7 days.
  2. Add a client of the type Desktop app, and note its id and its secret.
""",
    "microsoft": """\
First register an application in the Microsoft Entra admin center, under App registrations:
  1. Choose this organization only, and add the redirect URI http://localhost for mobile and desktop.
  2. Add the delegated permissions IMAP.AccessAsUser.All, SMTP.Send and offline_access, and grant consent.
  3. In the Microsoft 365 admin center, allow the mailbox IMAP and Authenticated SMTP under its email apps.
""",
}


@click.command()
@click.argument("service", type=click.Choice(list(_PREPARATION), case_sensitive=False))
@click.argument("address", type=read_address)
@click.option("--client-id", help="The application's id. It is asked for if left out.")
@click.option("--tenant", help="Microsoft's tenant id. The default is the address's domain.")
@click.option("--token-url", help="Another token endpoint than the service's usual one.")
def oauth(
    service: str, address: str, client_id: str | None, tenant: str | None, token_url: str | None
) -> None:
    """Get a token for the mailbox ADDRESS, and print the settings that read it and send from it."""
    if not client_id:
        click.echo(_PREPARATION[service], err=True)
        client_id = str(click.prompt("Client id", err=True))
    secret = click.prompt("Client secret", hide_input=True, err=True) if service == "google" else ""
    consent = set_up.consent_of(service, address, tenant, client_id.strip(), secret.strip(), token_url)
    click.echo(
        f"\nOpen this in any browser, and sign in as {address}:\n\n{consent.link}\n\n"
        "The browser then fails to open a page on localhost, which is as it should be.",
        err=True,
    )
    while True:
        try:
            settings = uvloop.run(consent.settings(click.prompt("Paste that page's address", err=True)))
            break
        except Refusal as refusal:
            if refusal.code is not Code.INVALID:
                raise
            click.echo(harmless(refusal.message), err=True)
    click.echo(
        "\nPut these in the server's environment. They open the mailbox, so keep them secret.", err=True
    )
    for name, value in settings.items():
        click.echo(f"{name}='{value}'")
