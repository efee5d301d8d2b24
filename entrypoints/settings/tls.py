"""The certificate that the SMTP listener offers."""

import ssl

from mailward.domain.errors import misconfigured
from mailward.entrypoints.settings.environment import Settings


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        if settings.tls_key:
            raise misconfigured("MAILWARD_TLS_CERT", "is needed along with MAILWARD_TLS_KEY")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        files = " and ".join(str(path) for path in (settings.tls_cert, settings.tls_key) if path)
        unfit = "not a PEM certificate with its unencrypted key"
        cause = unfit if isinstance(error, ssl.SSLError) else error.strerror
        raise misconfigured("MAILWARD_TLS_CERT", f"cannot load {files}: {cause}") from error
    return context
