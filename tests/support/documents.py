"""Documents and wrappers, each written by another library than the one that reads it."""

import struct
from datetime import UTC, datetime
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import odfdo
import openpyxl
import pptx
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7


def _saved(document):
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def word(text, header=""):
    document = docx.Document()
    document.add_paragraph(text)
    document.sections[0].header.paragraphs[0].text = header
    return _saved(document)


def sheet(rows):
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet()
    for row in rows:
        page.append(row)
    return _saved(book)


def slides(title):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
    return _saved(deck)


def open_text(text):
    document = odfdo.Document("text")
    document.body.append(odfdo.Paragraph(text))
    return _saved(document)


def zipped(files, locked=False):
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
            # The library cannot encrypt, so this only sets the flag that says so.
            archive.getinfo(name).flag_bits |= locked
    return file.getvalue()


def winmail(files, text=None):
    """MS-OXTNEF 2.1.3."""

    def attribute(level, name, content):
        return (
            struct.pack("<BII", level, name, len(content)) + content + struct.pack("<H", sum(content) % 65536)
        )

    pieces = [b"\x78\x9f\x3e\x22\x01\x00", attribute(1, 0x69007, struct.pack("<II", 1252, 0))]
    pieces += [attribute(1, 0x2800C, text.encode("cp1252") + b"\0")] if text else []
    for name, content in files.items():
        pieces += attribute(2, 0x69002, bytes(14)), attribute(2, 0x18010, name.encode("cp1252") + b"\0")
        pieces.append(attribute(2, 0x6800F, content))
    return b"".join(pieces)


def _identity():
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=customer@example.com")
    dates = datetime(2025, 1, 1, tzinfo=UTC), datetime(2045, 1, 1, tzinfo=UTC)
    return x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, hashes.SHA256()), key


def signed(content):
    builder = pkcs7.PKCS7SignatureBuilder().set_data(content).add_signer(*_identity(), hashes.SHA256())
    return builder.sign(Encoding.DER, [pkcs7.PKCS7Options.Binary])


def enveloped(content):
    return (
        pkcs7.PKCS7EnvelopeBuilder().set_data(content).add_recipient(_identity()[0]).encrypt(Encoding.DER, [])
    )
