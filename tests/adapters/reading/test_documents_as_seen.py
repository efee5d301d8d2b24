"""An attachment gives what its sender saw and added, read in the real child process."""

from io import BytesIO

import docx
import odfdo
import openpyxl
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.shared import Pt, RGBColor
from openpyxl.comments import Comment
from PIL import Image
from pypdf import PdfWriter
from pypdf.annotations import FreeText, Text
from pypdf.generic import DictionaryObject, NameObject

from mailward.adapters.knowledge.documents import FileDocuments
from mailward.domain.mail import UnreadableMail
from mailward.domain.mail.alternatives import HIDDEN_MARK
from tests.adapters.reading.compound import locked_document, outlook_mail
from tests.adapters.test_pictures import read
from tests.adapters.test_reader_files import listed, mail_with, reader, text_of
from tests.adapters.test_reader_html import pdf
from tests.support.documents import _saved, zipped
from tests.support.pictures import check_shown, photo, saved, upright


def marked_pdf(*marks):
    writer, file = PdfWriter(clone_from=BytesIO(pdf())), BytesIO()
    fields = []
    for mark in marks:
        if isinstance(mark, bytes):
            source = b"<</Subtype/Widget/Rect[0 100 200 200]/DA(/Helv 60 Tf 0 g)%b>>" % mark
            fields.append(writer.add_annotation(0, _object(source)).indirect_reference)
        else:
            writer.add_annotation(0, mark)
    writer.root_object[NameObject("/AcroForm")] = form = _object(b"<</Fields[]>>")
    form["/Fields"].extend(fields)
    writer.write(file)
    return file.getvalue()


def _object(source):
    return DictionaryObject.read_from_stream(BytesIO(source + b" " * 20), None)


async def test_a_pdf_gives_its_fields_ticks_and_notes():
    content = marked_pdf(
        b"/FT/Tx/T(f1)/TU(Order)/V(R-77)",
        b"/Parent<</FT/Tx/T(Name)/V(Ng)>>",
        b"/FT/Tx/T(Empty)",
        b"/FT/Tx/T(Unseen)/V(secret)/F 2",
        b"/FT/Ch/T(Cause)/V(2)/Opt[[(1)(Late)][(2)(Broken)]]",
        b"/FT/Btn/T(Refund)/V/Yes/AS/Yes",
        b"/FT/Btn/T(Swap)/AS/Off",
        b"/FT/Btn/Ff 32768/T(Pay)/V/Card/AS/Off",
        b"/FT/Btn/Ff 32768/T(Pay)/V/Card/AS/Card",
        FreeText(text="Billed twice", rect=(0, 0, 90, 30)),
        Text(text="Wrong\nrate", rect=(0, 0, 9, 9)),
    )
    assert (await text_of("a.pdf", content)).split("\n") == [
        "Pay 5",
        "[Field] Order: R-77",
        "[Field] Name: Ng",
        "[Field] Cause: Broken",
        "[Field] Refund: ticked",
        "[Field] Swap: not ticked",
        "[Field] Pay: Card (ticked)",
        "[Note] Billed twice",
        "[Note] Wrong rate",
    ]


@pytest.mark.parametrize(("value", "inked"), [(b"WWW", True), (b"", False)])
async def test_a_form_is_drawn_with_what_was_typed(value, inked):
    page = Image.open(BytesIO((await read(marked_pdf(b"/FT/Tx/F 4/T(a)/V(%b)" % value)))[1]))
    assert (page.convert("L").crop((0, 0, 1_500, 700)).getextrema()[0] < 80) is inked


async def test_the_notes_on_a_pdf_do_not_become_knowledge():
    content = marked_pdf(Text(text="We really\nallow 60.", rect=(0, 0, 9, 9)))
    (article,) = await FileDocuments(reader, {}).read("terms.pdf", content)
    assert article.text.strip() == "Pay 5"


async def test_hidden_runs_of_a_word_file_are_left_out():
    document = docx.Document()
    document.styles.add_style("Base", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    document.styles.add_style("Quiet", WD_STYLE_TYPE.CHARACTER).base_style = document.styles["Base"]
    line = document.add_paragraph("One ")
    line.add_run("secret").font.hidden = True
    line.add_run("secret", "Quiet")
    line.add_run("secret").font.size = Pt(1)
    line.add_run("secret").font.color.rgb = RGBColor(255, 255, 255)
    line.add_run("two", "Quiet").font.hidden = False
    document.sections[0].header.paragraphs[0].add_run("secret").font.hidden = True
    cell = document.add_table(1, 1).cell(0, 0).paragraphs[0]
    cell.add_run("Heading").font.color.rgb = RGBColor(255, 255, 255)
    text = await text_of("a.docx", _saved(document))
    assert [each in text for each in ("One two", "Heading", HIDDEN_MARK, "secret")] == [True] * 3 + [False]


async def test_hidden_slides_and_shapes_are_left_out():
    deck = pptx.Presentation()
    hidden, shown = (deck.slides.add_slide(deck.slide_layouts[0]) for _ in range(2))
    hidden.shapes.title.text = hidden.notes_slide.notes_text_frame.text = "secret"
    hidden.element.set("show", "0")
    shown.shapes.title.text, shown.placeholders[1].text = "Offer", "secret"
    shown.placeholders[1].element.find("*/{*}cNvPr").set("hidden", "1")
    assert await text_of("a.pptx", _saved(deck)) == f"## Offer\n\n{HIDDEN_MARK}"


async def test_hidden_text_of_an_odt_is_left_out():
    document = odfdo.Document("text")
    style = odfdo.Style("text", name="Quiet")
    style.set_properties({"text:display": "none"})
    document.insert_style(style, automatic=True)
    document.body.append(line := odfdo.Paragraph("One secret two"))
    line.set_span("Quiet", regex="secret ")
    assert await text_of("a.odt", _saved(document)) == f"One two\n\n{HIDDEN_MARK}"


async def test_hidden_text_of_an_rtf_is_left_out():
    content = rb"{\rtf1\ansi\viewkind4 C:\\v {\v\b secret\}}one \v secret\v0 two}"
    assert await text_of("a.rtf", content) == f"C:\\\\v one two\n\n{HIDDEN_MARK}"


async def test_a_sheet_gives_the_notes_of_the_cells_that_are_shown():
    book = openpyxl.Workbook()
    page, other = book.active, book.create_sheet()
    page.append(["Lamp", 1, 2])
    page["A1"].comment = Comment("Came bent", "")
    for cell in (page["B1"], page["A2"], other["A1"]):
        cell.comment = Comment("secret", "")
    page.column_dimensions["B"].hidden = page.row_dimensions[2].hidden = True
    other.sheet_state = "hidden"
    text = await text_of("a.xlsx", _saved(book))
    assert ("[Note on Sheet!A1] Came bent" in text, "secret" in text) == (True, False)


async def test_the_pictures_in_a_word_file_are_shown():
    document = docx.Document()
    document.add_picture(BytesIO(photo("PNG")))
    assert [check_shown(each) for each in (await read(_saved(document))).values()] == [(200, 400)]


async def test_a_photo_in_a_zip_names_the_id_that_shows_it():
    raw = mail_with("a.zip", zipped({"a.bin": b"\0", "b.zip": zipped({"c.jpg": photo()})}))
    text = await reader.attachment_text(raw, "1")
    assert (text.count("open attachment"), "open attachment 1.2.1." in text) == (1, True)
    assert await reader.pictured_pages(raw, "1.2.1") == (1,)


@pytest.mark.parametrize("kind", ["TIFF", "BMP", "AVIF"])
async def test_other_picture_formats_are_shown(kind):
    assert check_shown((await read(saved(upright(), kind)))[1]) == (200, 400)


async def test_text_that_begins_like_a_bitmap_has_no_picture():
    assert await read(b"BMW parts, order of last week, all of them") == {}


async def test_each_page_of_a_tiff_is_shown():
    pages = await read(saved(upright(), "TIFF", save_all=True, append_images=[upright(300, 500)]))
    assert [check_shown(each) for each in pages.values()] == [(200, 400), (300, 500)]


async def test_a_long_screenshot_comes_in_slices_from_the_top():
    slices = [Image.open(BytesIO(each)) for each in (await read(photo("PNG", 900, 6_000))).values()]
    assert [each.getpixel((9, each.height // 2))[0] > 200 for each in slices] == [True, True, False, False]
    assert min(each.width for each in slices) > 850
    assert sum(each.height for each in slices) > 6_000


async def test_a_saved_outlook_mail_gives_its_text_and_files():
    raw = mail_with("a.msg", outlook_mail("ng@example.com", "Größe", "It is too small.", "b.txt", b"R-77"))
    assert await listed(raw) == {"1": "a.msg", "1.1": "b.txt"}
    text = await reader.attachment_text(raw, "1")
    assert all(each in text for each in ("ng@example.com", "Subject: Größe", "It is too small.", "R-77"))


async def test_a_locked_word_file_says_so():
    with pytest.raises(UnreadableMail, match="needs a password"):
        await text_of("a.docx", locked_document())
