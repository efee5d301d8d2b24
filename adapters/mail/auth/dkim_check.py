"""DKIM verification (RFC 6376, 8301, 8463).

dkimpy reads and validates the tags and keys and canonicalizes the headers. Picking the headers, hashing
the body and RSA are done here: its own are slow, and quadratic on hostile mail.
"""

import hashlib
import re
from base64 import b64decode
from collections.abc import Callable
from functools import lru_cache

import dkim
from attrs import frozen
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa, utils
from cryptography.hazmat.primitives.hashes import SHA256
from dkim.canonicalization import CanonicalizationPolicy, InvalidCanonicalizationPolicyError
from dkim.util import InvalidTagValueList, parse_tag_value

from mailward.adapters.mail.auth.dkim_body import body_hash
from mailward.adapters.mail.auth.raw_headers import Field, RawHeaders, read_headers
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.domain.addresses.spelling import normal_domain

MAX_SIGNATURES_READ = 50
MAX_SIGNATURE_BYTES, MAX_TAGS = 8 * 1024, 50
MAX_SIGNED_HEADER_BYTES = 64 * 1024
MIN_RSA_BITS, MAX_RSA_BITS = 1024, 8192
MAX_KEY_RECORDS, MAX_KEY_CHARS = 3, 2048
_SIGNATURE_TAGS = [b"a", b"b", b"bh", b"d", b"h", b"s"]
_KEY_TYPES = {b"rsa-sha256": b"rsa", b"ed25519-sha256": b"ed25519"}
# dkimpy's patterns backtrack over white space, which no signer writes at this length.
_LONG_GAP = b" " * 65
_SPACES = bytes.maketrans(b"\t\r\n\v\f", b"     ")
# A signature covers the lowest copy of a field, but readers show the top one (RFC 6376 8.15).
_SINGLE_FIELDS = (b"from", b"to", b"subject", b"date", b"content-type", b"content-transfer-encoding")
_MALFORMED = (
    dkim.DKIMException,
    InvalidTagValueList,
    InvalidCanonicalizationPolicyError,
    ValueError,
    LookupError,
    AssertionError,
)


@frozen
class Signature:
    domain: str
    field: Field
    tags: dict[bytes, bytes]


@frozen
class _Key:
    kind: bytes
    # Takes the signature and the digest. Raises InvalidSignature.
    verify: Callable[[bytes, bytes], None]


class SignedMail:
    def __init__(self, raw: bytes, headers: RawHeaders) -> None:
        self._raw = raw
        self._headers = headers
        self._body_hashes: dict[bool, tuple[bytes, int]] = {}
        fields = (
            headers.fields.get(b"dkim-signature", [])[:MAX_SIGNATURES_READ] if headers.well_formed else []
        )
        self.signatures = [signature for field in fields if (signature := read_signature(field))]

    @classmethod
    def read(cls, raw: bytes) -> "SignedMail | None":
        headers = read_headers(raw, b"dkim-signature")
        return cls(raw, headers) if headers and b"dkim-signature" in headers.fields else None

    async def verify(
        self, signature: Signature, resolver: Resolver, deadline: float, *, arc: bool = False
    ) -> str:
        """A result of RFC 8601 2.7.1, where `policy` is a signature too weak to count. Raises TryLater."""
        tags = signature.tags
        try:
            dkim.validate_signature_fields(tags, _SIGNATURE_TAGS if arc else [b"v", *_SIGNATURE_TAGS], arc)
            form = CanonicalizationPolicy.from_c_value(tags.get(b"c"))
            signed, signed_body = b64decode(tags[b"b"]), b64decode(tags[b"bh"])
            signed_length = int(tags[b"l"]) if b"l" in tags else None
            selector = tags[b"s"].decode()
        except _MALFORMED:
            return "permerror"
        names = [name.strip() for name in tags[b"h"].lower().split(b":")]
        if tags[b"a"] not in _KEY_TYPES or b"from" not in names:
            return "policy"
        if not (keys := await _keys(signature, selector, resolver, deadline)):
            return "permerror"
        fields = self._signed_fields(names)
        if sum(len(name) + len(value) for name, value in fields) > MAX_SIGNED_HEADER_BYTES:
            return "permerror"
        digest = _header_hash(fields, signature, form)
        if not any(_verifies(key, signed, digest) for key in keys):
            return "fail"
        relaxed = form.body_algorithm.name == b"relaxed"
        if relaxed not in self._body_hashes:
            self._body_hashes[relaxed] = await body_hash(self._raw, self._headers.body_start, relaxed=relaxed)
        body, length = self._body_hashes[relaxed]
        if signed_length is not None and signed_length < length:
            return "policy"
        return "pass" if body == signed_body else "fail"

    def _signed_fields(self, names: list[bytes]) -> list[Field]:
        unused = {name: list(self._headers.fields.get(name, ())) for name in set(names)}
        # Asking once more for these takes in any copy that was added after signing.
        asked = names + [name for name in _SINGLE_FIELDS if name in unused]
        return [unused[name].pop() for name in asked if unused[name]]


async def seal_holds(seal: Signature, fields: list[Field], resolver: Resolver, deadline: float) -> bool:
    """An ARC seal signs these fields and no body (RFC 8617 4.1.3). Raises TryLater."""
    try:
        dkim.validate_signature_fields(seal.tags, [b"a", b"b", b"d", b"s"], arc=True)
        signed, selector = b64decode(seal.tags[b"b"]), seal.tags[b"s"].decode()
    except _MALFORMED:
        return False
    size = sum(len(value) for _, value in fields)
    if seal.tags[b"a"] not in _KEY_TYPES or size > MAX_SIGNED_HEADER_BYTES:
        return False
    digest = _header_hash(fields, seal, CanonicalizationPolicy.from_c_value(b"relaxed/relaxed"))
    return any(_verifies(key, signed, digest) for key in await _keys(seal, selector, resolver, deadline))


async def _keys(signature: Signature, selector: str, resolver: Resolver, deadline: float) -> list[_Key]:
    answer = await resolver.lookup(f"{selector}._domainkey.{signature.domain}", "TXT", deadline)
    found = (_read_key(record) for record in answer.records[:MAX_KEY_RECORDS] if len(record) <= MAX_KEY_CHARS)
    return [key for key in found if key and key.kind == _KEY_TYPES[signature.tags[b"a"]]]


def _header_hash(fields: list[Field], signature: Signature, form: CanonicalizationPolicy) -> bytes:
    digest = hashlib.sha256(b"".join(map(b":".join, form.canonicalize_headers(fields))))
    dkim.hash_headers(digest, form, [], [], signature.field, signature.tags)
    return digest.digest()


def read_signature(field: Field) -> Signature | None:
    text = field[1]
    if len(text) > MAX_SIGNATURE_BYTES or text.count(b";") > MAX_TAGS or _LONG_GAP in text.translate(_SPACES):
        return None
    try:
        tags = parse_tag_value(text)
        domain = normal_domain(tags[b"d"].decode())
    except _MALFORMED:
        return None
    return Signature(domain, field, tags) if domain else None


@lru_cache(maxsize=1024)
def _read_key(record: str) -> _Key | None:
    try:
        key, bits, kind, reports_only = dkim.evaluate_pk("", re.sub(r"\s", "", record))
        hashes = parse_tag_value(record.encode()).get(b"h", b"sha256")
        if reports_only or key is None or b"sha256" not in hashes:
            return None
        if kind == b"ed25519":
            return _Key(kind, ed25519.Ed25519PublicKey.from_public_bytes(bytes(key)).verify)
        if not MIN_RSA_BITS <= bits <= MAX_RSA_BITS:
            return None
        public = rsa.RSAPublicNumbers(key["publicExponent"], key["modulus"]).public_key()
    except _MALFORMED:
        return None
    scheme = padding.PKCS1v15(), utils.Prehashed(SHA256())
    return _Key(kind, lambda signed, digest: public.verify(signed, digest, *scheme))


def _verifies(key: _Key, signed: bytes, digest: bytes) -> bool:
    try:
        key.verify(signed, digest)
    except InvalidSignature:
        return False
    return True
