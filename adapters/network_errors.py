"""Why an HTTP request got no answer, in words for an owner. An error's own text may quote a secret URL."""

import os


def why_unanswered(error: Exception) -> str:
    """A clause about the other side."""
    import aiohttp

    match error:
        case TimeoutError():
            return "it did not answer in time"
        case aiohttp.ClientConnectorDNSError():
            return "its name was not found"
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted"
        case aiohttp.ClientSSLError():
            return "no secure connection could be made"
        case aiohttp.ClientConnectorError(errno=0):  # our own guard's refusal
            return str(error.strerror)
        case aiohttp.ClientConnectorError(errno=int(number)):
            return os.strerror(number).lower()
        case aiohttp.ClientConnectorError():
            return "it took no connection"
        case aiohttp.ClientResponseError():
            return "its answer is not HTTP"
        case ValueError():
            return "its URL is not valid"
    return "the connection broke"
