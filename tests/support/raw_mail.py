"""Small raw mails, byte for byte as a test wants them."""

from base64 import encodebytes
from hashlib import sha256

FROM = b"From: customer@example.com\r\n"


def _bytes(value):
    return value if isinstance(value, bytes) else value.encode()


def part(content_type, content, *fields):
    return b"\r\n".join(map(_bytes, (f"Content-Type: {content_type}", *fields, "", content)))


def attached(content_type, name, content, *fields):
    disposition = f'Content-Disposition: attachment; filename="{name}"'
    return part(content_type, encodebytes(content), disposition, "Content-Transfer-Encoding: base64", *fields)


def multipart(subtype, *parts, boundary=None):
    boundary = boundary or sha256(b"".join(parts)).hexdigest()[:12]
    mark = b"--" + boundary.encode()
    body = b"".join(mark + b"\r\n" + one + b"\r\n" for one in parts) + mark + b"--\r\n"
    return part(f'multipart/{subtype}; boundary="{boundary}"', body)


def plain(text):
    return part("text/plain; charset=utf-8", text)


def html(markup):
    return part("text/html; charset=utf-8", markup)


def headed(*fields):
    return b"\r\n".join(map(_bytes, (*fields, "", "Hello")))
