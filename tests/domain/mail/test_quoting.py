import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.mail.quoting import (
    ATTACHED_MARK,
    FORWARDED_MARK,
    MAX_EXAMINED_LINES,
    new_text,
    with_forward_marked,
)

WHO = "Support <support@example.com>"
ATTRIBUTIONS = [
    f"On Mon, Jan 6, 2025 at 10:00 AM {WHO} wrote:",
    "On Mon, Jan 6, 2025 at 10:00 AM Support <\nsupport@example.com> wrote:",
    f"On Mon, Jan 6, 2025 at 10:00 AM {WHO}\nwrote:",
    "On 06/01/2025 10:00, Support wrote:",
    f"---- On Mon, 06 Jan 2025 10:00:00 +0100 {WHO} wrote ---",
    f"Am 06.01.2025 um 10:00 schrieb {WHO}:",
    f"{WHO} schrieb am Mo., 6. Jan.\n2025, 10:00:",
    f"Le lun. 6 janv. 2025 à 10:00, {WHO} a écrit\xa0:",
    "El lun, 6 ene 2025 a las 10:00, Support (<support@example.com>)\nescribió:",
    f"Em seg., 6 de jan. de 2025 às 10:00, {WHO} escreveu:",
    f"Il giorno lun 6 gen 2025 alle ore 10:00 {WHO} ha scritto:",
    f"Op 6 jan 2025 om 10:00 heeft {WHO} het volgende geschreven:",
    "mån 6 jan. 2025 kl. 10:00 skrev Support <support@example.com\n>:",
    f"pon., 6 sty 2025 o 10:00 {WHO} napisał(a):",
    f"пн, 6 янв. 2025 г. в 10:00, {WHO}:",
    f"{WHO}, 6 Oca 2025 Pzt, 10:00 tarihinde şunu yazdı:",
    f"2025年1月6日(月) 10:00 {WHO}:",
    f"2025/01/06 10:00、{WHO}のメール:",
    f"{WHO} 于2025年1月6日周一 10:00写道：",
    '在 2025-01-06 10:00:00，"Support" <support@example.com> 写道：',
    f"2025년 1월 6일 (월) 오전 10:00, {WHO}님이 작성:",
    f"\u202bבתאריך יום ב׳, 6 בינו׳ 2025 ב-10:00 מאת {WHO}:\u202c",
    f"في الاثنين، 6 يناير 2025 في 10:00 ص تمت كتابة ما يلي بواسطة {WHO}:",
]
HEADER_BLOCKS = [
    f"{'_' * 32}\nFrom: {WHO}\nSent: Monday, January 6, 2025 10:00\nTo: Customer\nSubject: Order",
    "*From:* Support\n*Sent:* 06 January 2025 10:00\n*To:* Customer\n*Subject:* Order",
    "-----Original Message-----",
    f"Von: {WHO}\nGesendet: Montag, 6. Januar 2025 10:00\nAn: Kunde\nBetreff: Bestellung",
    f"От: {WHO}\nОтправлено: 6 января 2025 г. 10:00\nКому: Клиент\nТема: Заказ",
    f"差出人: {WHO}\n送信日時: 2025年1月6日 10:00\n宛先: お客様\n件名: 注文",
    f"------------------ 原始邮件 ------------------\n发件人：{WHO}\n主题：订单",
    f">>> {WHO} 06.01.2025 10:00 >>>",
]
OUTLOOK_HISTORY = f"{HEADER_BLOCKS[0]}\n\nEarlier words"


@pytest.mark.parametrize("attribution", ATTRIBUTIONS)
@pytest.mark.parametrize("history", ["> Earlier words", "Earlier words"])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_history_goes_with_its_attribution(attribution, history, gap):
    assert new_text(f"It came in 2024, thanks.{gap}{attribution}{gap}{history}") == "It came in 2024, thanks."


@pytest.mark.parametrize("block", HEADER_BLOCKS)
def test_history_goes_with_its_header_block(block):
    assert new_text(f"It came.\n\n{block}\n\nEarlier words") == "It came."


@pytest.mark.parametrize(
    "signature",
    [
        "-- \nCustomer\nExample Ltd",
        "Sent from my iPhone",
        "Get Outlook for Android<https://example.com/app>",
        "Von meinem iPhone gesendet",
        "Envoyé de mon iPad",
        "Enviado desde mi Samsung Galaxy",
        "iPhoneから送信",
        "发自我的iPhone",
        "____\nusers mailing list\nusers@example.com",
    ],
)
def test_a_signature_goes_above_or_below_the_history(signature):
    quote = f"{ATTRIBUTIONS[0]}\n> Earlier words"
    assert new_text(f"It came.\n\n{signature}\n\n{quote}") == "It came."
    assert new_text(f"It came.\n\n{quote}\n\n{signature}") == "It came."


@pytest.mark.parametrize(
    "text",
    [
        "Please book this.\n\nFrom: Paris\nTo: Rome\nDate: 6 May 2025\n\nTwo seats.",
        "On 6 May 2025 I ordered these:\nTwo chairs",
        'Hello.\nOn 6 May 2025 at 10:00 your courier wrote:\n"Left at the door"\nIt is not there.',
        "I get this error:\n\n> No such file",
        "Hello.\n\nSent from my office, the parcel never arrived.",
        "Hello.\n--\nWhere is my order?",
        "Hello.\n-- \nCustomer\nPS: the order is 1234",
        f"This came, with these headers:\n\nFrom: {WHO}\nDate: 6 May 2025\nSubject: Win\n\nIs it yours?",
        f"My answers are below in red.\n\n{HEADER_BLOCKS[1]}\n\nWhich colour? Blue.",
        f"Is this yours?\n\n{FORWARDED_MARK}\nFrom: {WHO}\nDate: 6 May 2025\nSubject: Win\n\n> You won",
        f"Is this yours?\n\n> Begin forwarded message:\n>\n> From: {WHO}\n>\n> You won",
        "> Only a quote",
    ],
)
def test_the_senders_own_words_all_stay(text):
    assert new_text(text) == text


def test_words_on_the_line_of_an_attribution_stay():
    assert "Cancel it!" in new_text(f"Hello.\nCancel it! {ATTRIBUTIONS[0]}\n> Earlier words")


def test_inline_answers_stay_with_their_questions():
    answered = f"{ATTRIBUTIONS[0]}\n> Which colour?\nBlue.\n> Which size?\n\nLarge."
    assert new_text(f"{answered}\n\n> Kind regards\n> Support") == answered


def test_an_answer_below_the_quote_is_the_new_text():
    assert new_text(f"{ATTRIBUTIONS[0]}\n> Which colour?\n\nBlue.") == "Blue."


def test_an_attached_message_outlives_the_history_above_it():
    attached = f"{ATTACHED_MARK}\nFrom: {WHO}\n\nYou won"
    assert new_text(f"Here.\n\n{OUTLOOK_HISTORY}\n\n{attached}") == f"Here.\n\n{attached}"


@pytest.mark.parametrize(
    ("subject", "kept"), [("FW: Order", True), ("WG: Order", True), ("RE: FW: Order", False)]
)
def test_the_subject_tells_a_forward_from_a_reply(subject, kept):
    assert ("Earlier words" in new_text(with_forward_marked(f"See.\n\n{OUTLOOK_HISTORY}", subject))) is kept


def test_a_text_too_long_to_examine_loses_nothing():
    text = "Hello.\n" + "> Earlier\n" * MAX_EXAMINED_LINES * 10 + "The answer."
    assert new_text(text) == text
    assert new_text(f"Hello.\n\n{OUTLOOK_HISTORY}\n{text}") == "Hello."


sentences = st.from_regex(r"[A-Z][a-z]{1,8}( [a-z]{1,8}){0,6}[.?]", fullmatch=True)
pieces = st.sampled_from(
    [*ATTRIBUTIONS, *HEADER_BLOCKS, FORWARDED_MARK, ATTACHED_MARK, "", "-- ", ">", "> a"]
)
texts = st.lists(pieces | st.text(max_size=20), max_size=12).map("\n".join)


@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=6), st.sampled_from(ATTRIBUTIONS))
def test_no_inline_answer_is_ever_dropped(exchanges, attribution):
    kept = new_text("\n".join([attribution, *(f"> {question}\n{answer}" for question, answer in exchanges)]))
    assert all(answer in kept.split("\n") for _, answer in exchanges)


@given(texts)
def test_new_text_only_removes_and_never_everything(text):
    kept = new_text(text)
    remaining = iter(text.split())
    assert all(word in remaining for word in kept.split())
    assert bool(kept) == bool(text.strip())


@given(texts.filter(lambda text: "\r" not in text and ATTACHED_MARK not in text))
def test_line_ends_make_no_difference(text):
    assert new_text(text.replace("\n", "\r\n")).split() == new_text(text).split()
