"""Photos and scanned pages, as small upright JPEGs with nothing in them but pixels. For a child process."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from io import BytesIO
from itertools import islice
from math import ceil

import pi_heif  # type: ignore[import-untyped]
import pypdfium2  # type: ignore[import-untyped]
from PIL import AvifImagePlugin, Image, ImageOps, ImageSequence, UnidentifiedImageError

from mailward.adapters.mail.reading.documents import MAX_PDF_PAGES
from mailward.adapters.mail.reading.office import office_pictures
from mailward.domain.mail import UnreadableMail

# Enough to read a page of small print, and as much as most models look at.
LONGEST_SIDE = 1_568
MAX_MEGAPIXELS = 110
# A JPEG is scaled down as it is decoded, so the 200 megapixels of some phones take little memory.
MAX_JPEG_MEGAPIXELS = 210
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "HEIF", "TIFF", "BMP")
# An image that is this many times longer than wide would be unreadable if it were shrunk whole.
_LONG_SHAPE = 2.5
_MOST_SLICES = 24
# Of a slice. It is shown twice, so that no line of text is only ever seen cut.
_OVERLAP = 0.05
# A note is read as text, and these others draw nothing of the sender's.
_UNDRAWN_MARKS = (
    pypdfium2.raw.FPDF_ANNOT_LINK,
    pypdfium2.raw.FPDF_ANNOT_POPUP,
    pypdfium2.raw.FPDF_ANNOT_TEXT,
)
_QUALITY = 85
# Of a page. Less than this is a logo or a signature.
_PICTURED_SHARE = 0.1
_PDF_HEADER_BYTES = 1_024

# Each thread would take address space, which is what the child's limit counts.
pi_heif.register_heif_opener(decode_threads=1, thumbnails=False, depth_images=False, aux_images=False)
AvifImagePlugin.DEFAULT_MAX_THREADS = 1
# Our own limits come before any decoding, and say how large the image is.
Image.MAX_IMAGE_PIXELS = None


def pictured_pages(content: bytes) -> tuple[int, ...]:
    """Each photo or slice of one is a page. Of a PDF, those whose text does not say it all."""
    if not _is_pdf(content):
        return tuple(number for number, _ in enumerate(_views(content), 1))
    with _pdf(content) as document:
        return tuple(number for number in _page_numbers(document) if _is_pictured(document[number - 1]))


def drawn(content: bytes, pages: Sequence[int]) -> tuple[bytes, ...]:
    """Pages that do not exist are left out."""
    if not _is_pdf(content):
        views = dict(enumerate(_views(content), 1))
        return tuple(_jpeg(_view(*views[n])) for n in pages if n in views)
    with _pdf(content) as document:
        return tuple(_jpeg(_page(document[n - 1])) for n in pages if n in _page_numbers(document))


def _views(content: bytes) -> Iterator[tuple[bytes, int, int]]:
    """An image file, a frame of it and a slice of that."""
    files = [content] if _photo(content) else office_pictures(content)
    views = (
        (file, frame, at)
        for file in files
        for frame, size in enumerate(_frame_sizes(file))
        for at in range(_slices(size))
    )
    return islice(views, MAX_PDF_PAGES)


def _frame_sizes(content: bytes) -> Iterator[tuple[int, int]]:
    """The frames of a TIFF are pages. Those of other formats are an animation, or the same view again."""
    if photo := _photo(content):
        for frame in ImageSequence.Iterator(photo) if photo.format == "TIFF" else [photo]:
            _check_size(frame)
            yield frame.size


def _slices(size: tuple[int, int]) -> int:
    short, long = sorted(size)
    if long <= short * _LONG_SHAPE:
        return 1
    return min(ceil(long / max(LONGEST_SIDE, short * 1.5)), _MOST_SLICES)


def _view(content: bytes, frame: int, at: int) -> Image.Image:
    photo = Image.open(BytesIO(content), formats=_FORMATS)
    photo.seek(frame)
    count = _slices(photo.size)
    whole = _scaled(photo, LONGEST_SIDE * count)
    step = max(whole.size) / count
    start, end = round(max(at - _OVERLAP, 0) * step), round((at + 1) * step)
    wide = whole.width > whole.height
    piece = whole.crop((start, 0, end, whole.height) if wide else (0, start, whole.width, end))
    piece.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return piece


def _photo(content: bytes) -> Image.Image | None:
    """Reads only its header."""
    try:
        return Image.open(BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        return None
    except OSError:
        if content.startswith(b"BM"):  # a text can begin with these letters too
            return None
        raise


def _check_size(photo: Image.Image) -> None:
    most = MAX_JPEG_MEGAPIXELS if photo.format in ("JPEG", "MPO") else MAX_MEGAPIXELS
    if photo.width * photo.height > most * 1_000_000:
        raise UnreadableMail(f"The image has {photo.width} by {photo.height} pixels, over {most} megapixels.")


def _scaled(photo: Image.Image, side: int) -> Image.Image:
    try:
        if photo.mode.startswith("I;16"):  # converting it would clip nearly every shade to white
            photo = photo.point(lambda shade: shade / 256).convert("L")
        elif photo.mode in ("1", "P") or "transparency" in photo.info:  # scaling these would lose thin lines
            photo = photo.convert("RGBA" if photo.has_transparency_data else "RGB")
        photo.thumbnail((side, side))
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
    return b"%PDF-" in content[:_PDF_HEADER_BYTES] and not content.startswith(b"PK") and not _photo(content)


@contextmanager
def _pdf(content: bytes) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            document.init_forms()  # or its fields are drawn empty
            yield document
    except pypdfium2.PdfiumError as error:
        raise UnreadableMail("The PDF is damaged, or needs a password.") from error


def _page_numbers(document: pypdfium2.PdfDocument) -> range:
    return range(1, min(len(document), MAX_PDF_PAGES) + 1)


def _is_pictured(page: pypdfium2.PdfPage) -> bool:
    with closing(page):
        if _is_marked(page):
            return True
        if not page.get_textpage().get_text_bounded().strip():
            return any(True for _ in page.get_objects())
        boxes = [image.get_bounds() for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])]
        area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
        return bool(area >= _PICTURED_SHARE * page.get_width() * page.get_height())


def _is_marked(page: pypdfium2.PdfPage) -> bool:
    """Only the page shows what a tick stands beside, or what is circled or struck out."""
    for at in range(pypdfium2.raw.FPDFPage_GetAnnotCount(page)):
        mark = pypdfium2.raw.FPDFPage_GetAnnot(page, at)
        kind = pypdfium2.raw.FPDFAnnot_GetSubtype(mark)
        pypdfium2.raw.FPDFPage_CloseAnnot(mark)
        if kind not in _UNDRAWN_MARKS:
            return True
    return False


def _page(page: pypdfium2.PdfPage) -> Image.Image:
    with closing(page):
        # The library rounds each side up.
        image: Image.Image = page.render(scale=(LONGEST_SIDE - 0.5) / max(page.get_size())).to_pil()
        return image
