"""DKIM signatures (RFC 6376) for replies that leave through an SMTP relay."""

import os
from base64 import b64encode
from pathlib import Path

import dkim
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from mailward.domain.addresses.spelling import normal_domain
from mailward.domain.errors import conflict, misconfigured

_SETTING = "DKIM key"
_MIN_KEY_BITS = 1024  # RFC 8301
# Naming a header once more than it occurs keeps anybody from adding one on the way.
_SIGNED = (
    *(b"from", b"to", b"subject", b"date", b"message-id", b"content-type") * 2,
    *(b"cc", b"reply-to", b"in-reply-to", b"references", b"auto-submitted"),
    *(b"mime-version", b"content-transfer-encoding"),
)


def _pem(key: rsa.RSAPrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _read_key(path: Path) -> rsa.RSAPrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise misconfigured(_SETTING, f"cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise misconfigured(_SETTING, f"{path} is not a PEM private key without a passphrase.") from None
    if not isinstance(key, rsa.RSAPrivateKey) or key.key_size < _MIN_KEY_BITS:
        raise misconfigured(_SETTING, f"{path} is not an RSA key of at least {_MIN_KEY_BITS} bits.")
    return key


class DkimSigner:
    def __init__(self, key_file: Path, domain: str, selector: str) -> None:
        signing_domain, label = normal_domain(domain), normal_domain(selector)
        if signing_domain is None or label is None:
            raise misconfigured(_SETTING, "its domain and its selector must be DNS names.")
        self.domain, self.selector = signing_domain, label
        self._key = _read_key(key_file)

    @property
    def record_name(self) -> str:
        return f"{self.selector}._domainkey.{self.domain}"

    @property
    def record(self) -> str:
        """The TXT value to publish at `record_name`."""
        public = self._key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return f"v=DKIM1; k=rsa; p={b64encode(public).decode()}"

    def sign(self, message: bytes) -> bytes:
        """The message with its signature on top."""
        signature: bytes = dkim.sign(
            message,
            self.selector.encode(),
            self.domain.encode(),
            _pem(self._key),
            canonicalize=(b"relaxed", b"relaxed"),
            include_headers=_SIGNED,
        )
        return signature + message


def generate_dkim_key(path: Path) -> None:
    """Writes a new 2048-bit RSA key that only its owner can read. Never replaces a file."""
    pem = _pem(rsa.generate_private_key(public_exponent=65537, key_size=2048))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(pem)
            file.flush()
            os.fsync(file.fileno())
    except FileExistsError as error:
        raise conflict(f"{error.filename} exists already, and was left as it is.") from None
    except OSError as error:
        raise misconfigured(_SETTING, f"cannot write {path}: {error.strerror}.") from None
