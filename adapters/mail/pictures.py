"""Photos and scanned pages, as small upright JPEGs with nothing in them but pixels. For a child process."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from io import BytesIO

import pi_heif  # type: ignore[import-untyped]
import pypdfium2  # type: ignore[import-untyped]
from PIL import Image, ImageOps, UnidentifiedImageError

from mailward.adapters.mail.reading.documents import MAX_PDF_PAGES
from mailward.domain.mail import UnreadableMail

# Enough to read a page of small print, and as much as most models look at.
LONGEST_SIDE = 1_568
MAX_MEGAPIXELS = 110
# A JPEG is scaled down as it is decoded, so the 200 megapixels of some phones take little memory.
MAX_JPEG_MEGAPIXELS = 210
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "HEIF")
_QUALITY = 85
# Of a page. Less than this is a logo or a signature.
_PICTURED_SHARE = 0.1
_PDF_HEADER_BYTES = 1_024

# Each thread would take address space, which is what the child's limit counts.
pi_heif.register_heif_opener(decode_threads=1, thumbnails=False, depth_images=False, aux_images=False)
# Our own limits come before any decoding, and say how large the image is.
Image.MAX_IMAGE_PIXELS = None


def pictured_pages(content: bytes) -> tuple[int, ...]:
    """A photo is one page. Of a PDF, those whose text does not say it all. Only content counts."""
    if _photo(content):
        return (1,)
    if not _is_pdf(content):
        return ()
    with _pdf(content) as document:
        return tuple(number for number in _page_numbers(document) if _is_pictured(document[number - 1]))


def drawn(content: bytes, pages: Sequence[int]) -> tuple[bytes, ...]:
    """Pages that do not exist are left out."""
    if photo := _photo(content):
        return (_jpeg(_scaled(photo)),) if 1 in pages else ()
    if not _is_pdf(content):
        return ()
    with _pdf(content) as document:
        return tuple(_jpeg(_page(document[n - 1])) for n in pages if n in _page_numbers(document))


def _photo(content: bytes) -> Image.Image | None:
    """Reads only its header."""
    try:
        photo = Image.open(BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        return None
    most = MAX_JPEG_MEGAPIXELS if photo.format in ("JPEG", "MPO") else MAX_MEGAPIXELS
    if photo.width * photo.height > most * 1_000_000:
        raise UnreadableMail(f"The image has {photo.width} by {photo.height} pixels, over {most} megapixels.")
    return photo


def _scaled(photo: Image.Image) -> Image.Image:
    try:
        if photo.mode.startswith("I;16"):  # converting it would clip nearly every shade to white
            photo = photo.point(lambda shade: shade / 256).convert("L")
        elif photo.mode in ("1", "P") or "transparency" in photo.info:  # scaling these would lose thin lines
            photo = photo.convert("RGBA" if photo.has_transparency_data else "RGB")
        photo.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return ImageOps.exif_transpose(photo)
    except (OSError, EOFError, ValueError) as error:
        raise UnreadableMail("The image is damaged, or takes more memory than is allowed.") from error


def _jpeg(image: Image.Image) -> bytes:
    """A new canvas has no metadata, and is white where the image is transparent."""
    canvas, layer, saved = Image.new("RGB", image.size, "white"), image.convert("RGBA"), BytesIO()
    canvas.paste(layer, mask=layer)
    canvas.save(saved, "JPEG", quality=_QUALITY)
    return saved.getvalue()


def _is_pdf(content: bytes) -> bool:
    """A zip that starts with a PDF, stored as it is, has the mark too."""
    return b"%PDF-" in content[:_PDF_HEADER_BYTES] and not content.startswith(b"PK")


@contextmanager
def _pdf(content: bytes) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        raise UnreadableMail("The PDF is damaged, or needs a password.") from error


def _page_numbers(document: pypdfium2.PdfDocument) -> range:
    return range(1, min(len(document), MAX_PDF_PAGES) + 1)


def _is_pictured(page: pypdfium2.PdfPage) -> bool:
    with closing(page):
        if not page.get_textpage().get_text_bounded().strip():
            return any(True for _ in page.get_objects())
        boxes = [image.get_bounds() for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])]
        area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
        return bool(area >= _PICTURED_SHARE * page.get_width() * page.get_height())


def _page(page: pypdfium2.PdfPage) -> Image.Image:
    with closing(page):
        # The library rounds each side up.
        image: Image.Image = page.render(scale=(LONGEST_SIDE - 0.5) / max(page.get_size())).to_pil()
        return image
