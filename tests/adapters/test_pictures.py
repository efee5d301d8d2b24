"""Photos and scans, read in the real child process under its limits."""

import os
from io import BytesIO

import pytest
from PIL import Image
from pypdf import PdfReader, PdfWriter, Transformation

from mailward.adapters.mail.reading.reader import MimeReader
from mailward.domain.mail import UnreadableMail
from tests.adapters.test_reader_html import pdf
from tests.support.mails import compose
from tests.support.pictures import HEIC, black_png, check_shown, photo, saved, scan, upright

READER = MimeReader(os.environ)


async def read(content):
    """The name and the type say nothing, as is common."""
    raw = compose("shop@agents.example", files=[("file", "application/octet-stream", content)])
    pages = await READER.pictured_pages(raw, "1")
    return dict(zip(pages, await READER.pictures(raw, "1", pages), strict=True))


async def shown(content):
    return Image.open(BytesIO((await read(content))[1]))


@pytest.mark.parametrize(
    "content",
    [
        *map(photo, ("JPEG", "PNG", "WEBP")),
        HEIC,
        saved(upright(), "GIF", save_all=True, append_images=[Image.new("RGB", (200, 400))]),
        saved(upright(), "MPO", save_all=True, append_images=[Image.new("RGB", (20, 40))]),
        saved(upright().convert("CMYK"), "JPEG"),
        saved(upright(), "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"),
    ],
    ids=["JPEG", "PNG", "WebP", "HEIC", "animated GIF", "two-picture JPEG", "CMYK", "broken Exif"],
)
async def test_a_photo_comes_upright_and_without_metadata(content):
    assert check_shown((await read(content))[1]) == (200, 400)


async def test_a_large_photo_is_scaled_down():
    assert check_shown((await read(photo("JPEG", 3_024, 4_032)))[1]) == (1_176, 1_568)


@pytest.mark.parametrize(
    ("image", "shade"),
    [
        (Image.new("RGBA", (9, 9)), 255),
        (Image.new("I;16", (9, 9), 128 * 256), 128),
        (Image.new("1", (9, 9)), 0),
    ],
    ids=["transparent", "16 bits", "1 bit"],
)
async def test_shades_are_as_a_person_sees_them(image, shade):
    assert (await shown(saved(image, "PNG"))).getpixel((4, 4)) == pytest.approx((shade,) * 3, abs=2)


async def test_100_megapixels_are_read_and_more_than_the_limit_is_refused_by_its_header():
    assert (await shown(black_png(10_000, 10_000))).size == (1_568, 1_568)
    with pytest.raises(UnreadableMail, match="12000 by 10000 pixels, over 110 megapixels"):
        await read(black_png(12_000, 10_000)[:200])


async def test_a_damaged_photo_says_so_and_other_files_have_no_pictures():
    with pytest.raises(UnreadableMail, match="damaged"):
        await read(photo("JPEG", 800, 1_600)[:3_000])
    assert [await read(each) for each in (b"", b"words", saved(upright(), "EPS"), pdf())] == [{}] * 4


async def test_of_a_pdf_the_scans_and_the_pages_with_photos_are_drawn():
    writer, pictured = PdfWriter(), PdfReader(BytesIO(scan())).pages[0]
    text = [writer.add_page(PdfReader(BytesIO(pdf())).pages[0]) for _ in range(3)]
    for page, share in ((text[1], 0.1), (text[2], 0.8)):  # a logo, and a photo
        size = Transformation().scale(share * page.mediabox.width / 200, share * page.mediabox.height / 400)
        page.merge_transformed_page(pictured, size)
    writer.add_blank_page()
    writer.add_page(PdfReader(BytesIO(saved(upright().rotate(90, expand=True), "PDF"))).pages[0]).rotate(90)
    writer.write(file := BytesIO())

    pages = await read(file.getvalue())
    assert (list(pages), check_shown(pages[5])) == ([3, 5], (784, 1_568))

    writer.encrypt("secret")
    writer.write(file := BytesIO())
    with pytest.raises(UnreadableMail, match="password"):
        await read(file.getvalue())
