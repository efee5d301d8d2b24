"""Recognising mail that no person wrote to us (RFC 3834), and what a bounce means."""

import re
from collections.abc import Mapping, Sequence

from attrs import frozen

from mailward.domain.mail import Automatic, Mailbox, Trouble
from mailward.domain.mail.bounces import failure_trouble
from mailward.domain.mail.phrases import FORWARD_SUBJECT

STATUS_TYPES = frozenset({"message/delivery-status", "message/global-delivery-status"})
FEEDBACK_TYPE = "message/feedback-report"

_LIST_HEADERS = ("list-id", "list-unsubscribe", "list-post", "list-help", "list-subscribe", "mailing-list")
_RESPONDER_HEADERS = (
    "x-autoreply",
    "x-autorespond",
    "x-autoresponder",
    "x-autoreply-from",
    "x-mail-autoreply",
)
_FIRST_WORD = re.compile(r'(?:\([^()]*\)|[\s"])*([\w-]*)')

_DAEMON = re.compile(r"(?i)mail(?:er)?[-_. ]?daemon|mail[-_. ]?deliver\w*[-_. ]?(?:sub)?system|mdaemon$")
# People write from these addresses too, so one alone proves nothing.
_POSTMASTER = re.compile(r"(?i)post[-_. ]?master|mail ?admin|system administrator|microsoftexchange")
_LIST_ROBOT = re.compile(r"(?i)owner-|.*-(?:admin|owner|request|bounces?)$")
_NO_REPLY = re.compile(r"(?i)(?:no|do[-_.]?not)[-_.]?reply|bounces?\b|mailer")
# The whole local part, or a piece of it such as in "orders-noreply".
_UNREAD_MAILBOX = re.compile(
    r"(?i)(?:^|[-_.+=])(?:no[-_.]?(?:reply|replies|response|responder|responda|contestar)|do[-_.]?not?[-_.]?(?:reply|respond)"
    r"|dont[-_.]?reply|ne[-_.]?pas[-_.]?repondre|nao[-_.]?respond(?:a|er)|non[-_.]?rispondere|keine[-_.]?antwort"
    r"|nicht[-_.]?antworten|niet[-_.]?beantwoorden)(?![a-z])|noreply$"
)
_REACTION_TYPE = "text/vnd.google.email-reaction+json"
_RECEIPT_TYPES = frozenset({"message/disposition-notification", "message/global-disposition-notification"})
_RECEIPT_SUBJECT = re.compile(
    r"(?i)(?:(?:not )?read|read[- ]receipt|return receipt[^:]{0,20}|delivered|(?:message )?recall"
    r"|(?:nicht )?gelesen|lesebestätigung|rückruf|(?:non )?lu|(?:no )?leído|(?:não )?lida|(?:non )?letto"
    r"|(?:niet )?gelezen|läst|przeczytano|прочитано|прочтено|開封済み|已读) ?[:：]"
)
# The sentences that programs write in place of a person's words.
_RECEIPT_WORDS = re.compile(
    r"(?is)\s*(?:(?:your message|ihre nachricht|votre message|(?:su|el) mensaje|(?:a )?sua mensagem"
    r"|il messaggio|uw bericht|ваше сообщение)\b.{0,600}?\b(?:was (?:read|deleted|displayed)"
    r"|has been (?:read|delivered)|gelesen|a été lu|leído|leyó|lida|letto|gelezen|прочитано)"
    r"|this is a (?:return |read )?receipt"
    r"|.{1,100} would like to recall the message|.{1,100} möchte die nachricht .{0,300} zurückrufen)"
)
_REACTION_WORDS = re.compile(
    r"(?i)\s*(?:\[\w+\])?[^\n?!]{1,80}\s(?:reacted to your message|hat auf ihre nachricht reagiert"
    r"|a réagi à votre message|(?:reaccionó|ha reaccionado) a su mensaje) ?:[ \t]*(?:\n|$)"
)
_ADDRESS = re.compile(r"([\w.+=-]{1,64})@([\w.-]{1,255})")
_BOUNCE_SUBJECT = re.compile(
    r"(?i)\W{0,5}(?:undeliver|(?:mail |message |e-?mail )?(?:non-?)?delivery (?:has )?(?:fail"
    r"|status|error|problem|report|notif)"
    r"|(?:warning: )?(?:message|mail|e-?mail)\b.{0,40}\b(?:delayed"
    r"|not (?:be )?delivered|undeliver|rejected|bounced)"
    r"|(?:permanent )?delivery (?:delayed|failure)|returned (?:e-?)?mail"
    r"|failure (?:notice|delivery)|error sending|warning: could not send"
    r"|unzustellbar|nicht zustellbar|non remis|échec de la remise|no se puede entregar|no entregable"
    r"|non recapitabile|mancato recapito|não (?:é possível entregar|entregue)|onbestelbaar|olevererbart"
    r"|kan ikke leveres|niedostarcz|nedoručit|не удается доставить|недоставлен|ваше сообщение не доставлено"
    r"|配信不能|メールエラー|送信エラー|メール配信エラー|未送达|无法投递|系统退信"
    r"|退信|無法傳遞|배달되지 않음|발송 ?실패)"
)
_BOUNCE_WORDS = re.compile(
    r"(?i)(?:could ?n[o']t|cannot|unable to|not able to|failed to|was ?n[o']t) (?:be )?deliver|undeliverable"
    r"|delivery (?:to .{0,60})?(?:has )?failed|(?:user|recipient) unknown"
    r"|does not exist|unknown (?:user|recipient)|no such user|permanent (?:fatal )?(?:error|failure)"
    r"|\b5[0-9]{2}[ -]#?5\.\d\.\d"
    r"|送信できませんでした|配信できませんでした"
)
# How list servers turn a post down.
_POST_REFUSED = re.compile(
    r"(?i)\b(?:not (?:a )?(?:list )?(?:member|subscriber)|non-?(?:member|subscriber)"
    r"|(?:members|subscribers)[- ]only"
    r"|only (?:list )?(?:members|subscribers)|not (?:allowed|permitted|authori[sz]ed) to (?:post|send)"
    r"|(?:message|post|posting) (?:was|has been) (?:automatically )?rejected)"
)
_COMPLAINT_SUBJECT = re.compile(r"(?i)complaint about message from [\d.:a-f]+$")
_AUTO_REPLY_SUBJECT = re.compile(
    r"(?i)\[?(?:auto(?:mat(?:ic|ed))?[- ]?(?:reply|response|answer)|out of (?:the )?office auto[- ]?reply"
    r"|automatische antwort|réponse automatique|respuesta automática|resposta automática|risposta automatica"
    r"|automatisch antwoord|automatisk[t]? svar|autosvar|automaattinen vastaus|odpowiedź automatyczna"
    r"|automatyczna odpowiedź|automatická odpověď|automatikus válasz|răspuns automat|otomatik yanıt"
    r"|автоматический ответ|автоответ|автоматична відповідь|αυτόματη απάντηση|תשובה אוטומטית|رد تلقائي"
    r"|自動応答|自動返信|自动回复|自动答复|自動回覆|자동 ?(?:회신|응답)) ?[:：\]]"
)
# A person may choose such a subject for a new mail, but a reply of theirs would begin with "Re:".
_ABSENCE_SUBJECT = re.compile(
    r"(?i)(?:out of (?:the )?office|auto|abwesenheitsnotiz|abwesend|absence|fuera de la oficina|fuori sede"
    r"|afwezig|ausente)(?: ?:| re:)"
)
_DELAY = re.compile(
    r"(?i)\bdelayed\b|\(delay\)|warning (?:message )?only|will (?:be )?(?:retr|keep trying|continue)"
    r"|still (?:being retried|undelivered)|not yet been delivered|temporary (?:problem|error|failure)"
)
_SUCCESS = re.compile(
    r"(?i)successful(?:ly)? (?:mail )?(?:deliver|relay)|\((?:success|relay)\)|^(?:delivered|relayed):"
)
_NOT_COMPLAINTS = ("not-spam", "auth-failure")


@frozen
class MailFacts:
    headers: Mapping[str, Sequence[str]]  # by lower-case name
    return_path: str | None
    author: Mailbox
    subject: str
    content_type: str
    report_type: str
    # Of the mail's own parts, not those inside a mail that it forwards.
    part_types: frozenset[str]
    opening: str  # the start of the text
    # It accepts or declines an invitation, with no note.
    answers_invitation: bool = False


def automatic_kind(mail: MailFacts) -> Automatic | None:
    is_report = mail.content_type == "multipart/report"
    if is_report and (mail.report_type == "feedback-report" or FEEDBACK_TYPE in mail.part_types):
        return Automatic.FEEDBACK_REPORT
    if "message/rfc822" in mail.part_types and _COMPLAINT_SUBJECT.match(mail.subject):
        return Automatic.FEEDBACK_REPORT
    if "x-apple-unsubscribe" in mail.headers:
        return Automatic.FEEDBACK_REPORT
    if is_report:
        failure = (
            "delivery-status" in mail.report_type or not mail.report_type or mail.part_types & STATUS_TYPES
        )
        return Automatic.BOUNCE if failure else Automatic.AUTO_REPLY
    asks_about_it = mail.subject.endswith("?") and "in-reply-to" not in mail.headers
    if _AUTO_REPLY_SUBJECT.match(mail.subject) and not asks_about_it:
        return Automatic.AUTO_REPLY
    submitted = any(_keyword(value) not in ("", "no") for value in mail.headers.get("auto-submitted", ()))
    null_sender = _has_null_sender(mail)
    if _is_bounce(mail, submitted=submitted, null_sender=null_sender):
        return Automatic.BOUNCE
    precedence = _header_keyword(mail, "precedence") or _header_keyword(mail, "x-precedence")
    if precedence in ("auto_reply", "auto-reply") or _is_absence_notice(mail):
        return Automatic.AUTO_REPLY
    if any(name in mail.headers for name in _LIST_HEADERS):
        return Automatic.LIST
    if submitted or null_sender or _is_one_click(mail) or _takes_no_reply(mail):
        return Automatic.AUTO_REPLY
    return Automatic.LIST if precedence in ("bulk", "list", "junk") else None


def bounce_trouble(action: str, status: str, words: str) -> Trouble | None:
    """From a recipient's Action and Status (RFC 3464), else the report's words. None is good news."""
    if action in ("delivered", "relayed", "expanded", "deliverable") or status.startswith("2."):
        return None
    if not action and not status and _SUCCESS.search(words):
        return None
    delayed = action == "delayed" or (not action and _DELAY.search(words))
    stated = action == "failed" or status.startswith("5.") or _BOUNCE_WORDS.search(words)
    if delayed or not stated or (not action and status.startswith("4.")):
        return Trouble.SOFT_BOUNCE
    return failure_trouble(f"{status} {words}")


def feedback_trouble(feedback_type: str) -> Trouble | None:
    return None if feedback_type in _NOT_COMPLAINTS else Trouble.COMPLAINT


def _keyword(value: str) -> str:
    match = _FIRST_WORD.match(value[:200])
    return match[1].lower() if match else ""


def _header_keyword(mail: MailFacts, name: str) -> str:
    return _keyword(mail.headers[name][0]) if name in mail.headers else ""


def _has_null_sender(mail: MailFacts) -> bool:
    """The header counts too: a forwarder gives a bounce a return path of its own."""
    paths = (mail.return_path, *mail.headers.get("return-path", ())[:1])
    return any(
        path is not None and path.strip("<> ").lower().partition("@")[0] in ("", "mailer-daemon")
        for path in paths
    )


def _is_bounce(mail: MailFacts, *, submitted: bool, null_sender: bool) -> bool:
    local_part, name = mail.author.address.partition("@")[0], mail.author.name
    if "x-failed-recipients" in mail.headers or _DAEMON.match(local_part) or _DAEMON.match(name):
        return True
    postmaster = _POSTMASTER.match(local_part) or _POSTMASTER.match(name)
    system = postmaster or null_sender or _LIST_ROBOT.match(local_part)
    has_status = not mail.part_types.isdisjoint(STATUS_TYPES)
    if not (system or submitted or has_status or _NO_REPLY.match(local_part)):
        return False
    if not (null_sender or submitted) and FORWARD_SUBJECT.match(mail.subject):
        return False
    from_list_server = _LIST_ROBOT.match(local_part) and any(each in mail.headers for each in _LIST_HEADERS)
    answers = "references" in mail.headers or "in-reply-to" in mail.headers
    if from_list_server and answers and _POST_REFUSED.search(mail.opening):
        return True
    titled, worded = _BOUNCE_SUBJECT.match(mail.subject), _BOUNCE_WORDS.search(mail.opening)
    if has_status:
        return bool(system or submitted or titled)
    if postmaster or null_sender:
        # An absence notice may enclose the original too, but says that it is an automatic reply.
        encloses = "message/rfc822" in mail.part_types and not submitted
        return bool(titled or worded or encloses or (postmaster and null_sender))
    # A shop also writes that it could not deliver, but names no mail address.
    return bool(titled and (system or (worded and "@" in mail.opening)))


def _takes_no_reply(mail: MailFacts) -> bool:
    """A contact form also writes from such an address, and names its visitor in Reply-To."""
    local_part, _, domain = mail.author.address.lower().rpartition("@")
    if not _UNREAD_MAILBOX.search(local_part):
        return False
    others = _ADDRESS.findall(" ".join(mail.headers.get("reply-to", ()))[:1_000].lower())
    return all(
        _UNREAD_MAILBOX.search(name) or f".{other}".endswith(f".{domain}") or domain.endswith(f".{other}")
        for name, other in others
    )


def _is_one_click(mail: MailFacts) -> bool:
    """A receipt, a reaction, a recall or the answer to an invitation."""
    if mail.answers_invitation or _REACTION_TYPE in mail.part_types or mail.part_types & _RECEIPT_TYPES:
        return True
    if _RECEIPT_SUBJECT.match(mail.subject) and _RECEIPT_WORDS.match(mail.opening):
        return True
    return "in-reply-to" in mail.headers and _REACTION_WORDS.match(mail.opening) is not None


def _is_absence_notice(mail: MailFacts) -> bool:
    if _header_keyword(mail, "auto-submitted") == "auto-replied":
        return True
    if any(name in mail.headers and _header_keyword(mail, name) != "no" for name in _RESPONDER_HEADERS):
        return True
    answers = "in-reply-to" in mail.headers or "x-auto-response-suppress" in mail.headers
    return answers and _ABSENCE_SUBJECT.match(mail.subject) is not None
