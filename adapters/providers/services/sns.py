"""Proof that a message came from one of the operator's own Amazon SNS topics."""

import re
from base64 import b64decode
from collections.abc import Collection
from urllib.parse import urlencode

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from mailward.adapters.providers.payloads import Json
from mailward.adapters.providers.web import Call, fetch
from mailward.adapters.providers.webhooks import unproved
from mailward.domain.errors import TryLater

_NOTIFICATION = ("Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type")
_CONFIRMATION = ("Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type")
_HASHES = {"1": hashes.SHA1(), "2": hashes.SHA256()}
_MAX_CERTIFICATES = 16


class Topics:
    def __init__(self, endpoint: str, arns: Collection[str]) -> None:
        self._endpoint, self._arns = endpoint, arns
        self._certificate = re.compile(re.escape(endpoint) + r"/SimpleNotificationService-[0-9A-Za-z]+\.pem")
        self._keys: dict[str, rsa.RSAPublicKey] = {}

    async def prove(self, message: Json) -> None:
        # AWS signs for anybody's topic, so the signature alone proves nothing.
        if message["TopicArn"].value not in self._arns:
            raise unproved("The message is not from a configured topic.")
        algorithm = _HASHES.get(message["SignatureVersion"].text)
        if algorithm is None:
            raise unproved()
        names = _NOTIFICATION if message["Type"].text == "Notification" else _CONFIRMATION
        present = (name for name in names if message[name].value is not None)
        signed = b"".join(b"%b\n%b\n" % (name.encode(), message[name].utf8) for name in present)
        key = await self._key(message["SigningCertURL"].text)
        try:
            key.verify(b64decode(message["Signature"].text), signed, padding.PKCS1v15(), algorithm)
        except (ValueError, InvalidSignature):
            raise unproved() from None

    async def _key(self, url: str) -> rsa.RSAPublicKey:
        if not self._certificate.fullmatch(url):
            raise unproved("The certificate is not one of SNS in this region.")
        if url not in self._keys:
            answer = await fetch(Call("GET", url), "the SNS certificate")
            try:
                key = x509.load_pem_x509_certificate(answer.body).public_key()
            except ValueError:
                key = None
            if not isinstance(key, rsa.RSAPublicKey):
                raise TryLater("SNS gave no usable certificate.")
            if len(self._keys) >= _MAX_CERTIFICATES:
                self._keys.clear()
            self._keys[url] = key
        return self._keys[url]

    async def confirm(self, message: Json) -> None:
        """At the region's own address, whatever link the message gives."""
        query = {
            "Action": "ConfirmSubscription",
            **{name: message[name].text for name in ("TopicArn", "Token")},
        }
        await fetch(Call("GET", f"{self._endpoint}/?{urlencode(query)}"), "the subscription")
