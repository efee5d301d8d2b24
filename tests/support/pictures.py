"""Photos and scans, made on the spot. Upright, each is red above and blue below."""

import struct
import zlib
from io import BytesIO
from pathlib import Path

from PIL import Image

CAMERA = "SecretCam"
# Made with pillow-heif from what `photo` draws, since the decoder that we ship cannot write the format.
HEIC = (Path(__file__).parents[1] / "fixtures" / "sideways.heic").read_bytes()


def saved(image, kind, **options):
    image.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def upright(width=200, height=400):
    image = Image.new("RGB", (width, height), "blue")
    image.paste("red", (0, 0, width, height // 2))
    return image


def photo(kind="JPEG", width=200, height=400):
    """As a phone stores it: on its side, with a note of that, the camera's name and the place."""
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, CAMERA
    exif.get_ifd(0x8825)[1] = "N"
    return saved(upright(width, height).rotate(90, expand=True), kind, exif=exif, comment=CAMERA)


def scan(pages=1):
    return saved(upright(), "PDF", save_all=True, append_images=[upright()] * (pages - 1))


def black_png(width, height):
    """In RGB, without ever holding its pixels."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    packer, row = zlib.compressobj(1), bytes(1 + 3 * width)
    rows = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    head = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def check_shown(data):
    """Gives its size, once it has proved to be an upright JPEG with no metadata."""
    image = Image.open(BytesIO(data))
    top, bottom = (image.getpixel((image.width // 2, image.height * part // 4)) for part in (1, 3))
    assert (image.format, top[0] > 200 > top[2], bottom[2] > 200 > bottom[0]) == ("JPEG", True, True)
    assert (dict(image.getexif()), CAMERA.encode() in data) == ({}, False)
    return image.size
