"""ARC sets under a key of our own, which a test publishes at `arc._domainkey` in its zone."""

from base64 import b64encode
from unittest.mock import patch

import authres
import dkim
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa

GOOGLE = "google.com"
_KEY = rsa.generate_private_key(65537, 1024)
KEY_PEM = _KEY.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.TraditionalOpenSSL, pem.NoEncryption())
_PUBLIC = _KEY.public_key().public_bytes(pem.Encoding.DER, pem.PublicFormat.SubjectPublicKeyInfo)
KEY_RECORD = f"v=DKIM1; p={b64encode(_PUBLIC).decode()}"


def as_google_saw(sender):
    domain = sender.partition("@")[2]
    return (
        f"dkim=pass header.i=@{domain} header.s=s1 header.b=lFlQ0vsT;\r\n"
        f"       spf=pass (google.com: domain of {sender} designates 192.0.2.1 as permitted sender)"
        f" smtp.mailfrom={sender};\r\n"
        f"       dmarc=pass (p=REJECT sp=REJECT dis=NONE) header.from={domain}"
    )


class _Verbatim:
    """dkimpy would write the results anew, and drop their comments."""

    method = "arc"

    def __init__(self, receiver, text, result):
        self.authserv_id, self.results, self.text, self.result = receiver, [self], text, result

    def __str__(self):
        return self.text


def sealed(raw, results, domain=GOOGLE):
    receiver = f"mx.{domain}"
    header = _Verbatim(receiver, results, "pass" if b"ARC-Seal" in raw else "none")
    with patch.object(authres.AuthenticationResultsHeader, "parse", return_value=header):
        fields = dkim.arc_sign(
            b"Authentication-Results: stand-in\r\n" + raw,
            b"arc",
            domain.encode(),
            KEY_PEM,
            receiver.encode(),
            include_headers=[b"from", b"to", b"subject", b"message-id"],
        )
    return b"".join(fields) + raw
