import os
from io import BytesIO

import docx
import pytest

from mailward.adapters.knowledge.documents import FileDocuments
from mailward.adapters.knowledge.web import HttpWeb
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.domain.knowledge.articles import Content
from tests.adapters.test_reader_html import pdf
from tests.support.agents import refused

FAQ = 'Question,Answer\nIs the café open?,"Yes, daily.\nFrom nine."\nHow much?,€5\n'
ROWS = [Content("Is the café open?", "Yes, daily.\nFrom nine."), Content("How much?", "€5")]


@pytest.fixture(scope="module")
def documents():
    return FileDocuments(MimeReader(os.environ), os.environ)


@pytest.mark.parametrize(
    "saved",
    [
        FAQ.encode(),
        FAQ.replace("\n", "\r\n").encode("utf-8-sig"),
        FAQ.encode("cp1252"),
        FAQ.replace("?,", "?\t").replace("n,A", "n\tA").encode("utf-16"),
        ("sep=;\n" + FAQ.replace("?,", "?;").replace("n,A", "n;A")).encode(),
        ("Our FAQ,\n\n" + FAQ + ",\n").encode(),
        FAQ.partition("\n")[2].encode(),
        'No, ANSWERS ,Questions\n1,"Yes, daily.\nFrom nine.",Is the café open?\n2,€5,How much?'.encode(),
    ],
)
async def test_a_csv_reads_the_same_however_it_was_saved(documents, saved):
    assert await documents.read("FAQ.CSV", saved) == ROWS


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"sku,price\n1,2\n", "columns Question and Answer"),
        ("a.csv", b"Question,Answer\nOpen?,Yes, daily\n", "Line 2 has more cells"),
        ("a.csv", b'Question,Answer\nOpen?,Yes\nWhen?,"Daily\nWhere?,Here\n', "Line 3 has a quotation mark"),
        ("a.csv", b"Question,Answer\n,Yes\n", "Line 2 has an answer but no question"),
        ("a.md", b" \n", "no text"),
        ("a.txt", b"\x89PNG\x00\x00", "not text"),
        ("a.xlsx", b"PK", "Save it as CSV"),
        ("a.zip", b"PK", "Only Markdown"),
        ("a.pdf", b"%PDF-1.4 and no more", "."),
    ],
)
async def test_a_file_that_cannot_be_read_says_why(documents, name, data, cause):
    with refused("invalid_request", cause):
        await documents.read(name, data)


@pytest.mark.parametrize(
    "text",
    [
        "# Returns\n\nWithin 30 days.\n",
        "Returns\r\n=======\r\nWithin 30 days.",
        '---\ntitle: "Returns"\nreviewer: private\n---\n<!-- Never say 60. -->\nWithin 30 days.',
    ],
)
async def test_markdown_gives_its_title_and_only_what_a_reader_sees(documents, text):
    assert await documents.read("page.md", text.encode()) == [Content("Returns", "Within 30 days.")]


async def test_a_word_file_is_read_without_its_comments(documents):
    document, saved = docx.Document(), BytesIO()
    document.add_comment(document.add_paragraph("Within 30 days.").runs, "We really allow 60.")
    document.save(saved)
    (read,) = await documents.read("return_policy.docx", saved.getvalue())
    assert (read.title, read.text.strip()) == ("return policy", "Within 30 days.")


async def test_a_pdf_is_read_whole_or_not_at_all(documents):
    (one,), (three,) = [await documents.read("terms.pdf", pdf(pages)) for pages in (1, 3)]
    assert len(three.text.split()) == 3 * len(one.text.split())
    with refused("invalid_request", "too long"):
        await documents.read("terms.pdf", pdf(101))


async def test_html_keeps_folded_answers_and_leaves_out_the_furniture(documents):
    html = """<meta charset="koi8-r"><title>Shop</title><header><a href="/">Home</a></header><nav>Menu</nav>
    <h1><span>Вопросы</span></h1><details><summary>Open?</summary>Daily.</details>
    <h2>Cost?</h2><div class="accordion-body" style="display:none">Five.</div>
    <p hidden>Old price</p><script>track()</script><footer>Legal</footer>"""
    (read,) = await documents.read("faq.html", html.encode("koi8-r"))
    assert (read.title, read.text.split()) == ("Вопросы", ["##", "Open?", "Daily.", "##", "Cost?", "Five."])


@pytest.mark.parametrize(
    "url",
    ["http://127.0.0.1/", "localhost/help", "http://10.0.0.1", "file:///help", "https://a:b@shop.example"],
)
def test_the_guard_decides_on_a_site_without_connecting(documents, url):
    with refused("invalid_request", "url: "):
        HttpWeb((), documents).checked(url)


def test_a_url_as_people_type_it(documents):
    assert HttpWeb((), documents).checked(" Shop.Example/help#top ") == "https://shop.example/help"
