"""Telling a sender's new words from the history and signature around them. When unsure, words stay."""

import re
from enum import Enum, auto

from mailward.domain.mail import phrases

FORWARDED_MARK = "---------- Forwarded message ----------"
ATTACHED_MARK = "---------- Attached message ----------"

# These bound the work. A text whose history begins beyond them is left whole.
MAX_EXAMINED_CHARS = 200_000
MAX_EXAMINED_LINES = 4_000
_MOST_CANDIDATES = 60
_LONGEST_MARKER = 400
_LONGEST_SIGNATURE = 15
_LONGEST_HEADER_BLOCK = 12
_CHARS_BEFORE_A_FORWARD = 8_000
_WRAP_WIDTH = 70

_PADDING = " \t\xa0\u200b\u200e\u200f\u202a\u202b\u202c\u3000\ufeff"
_DECORATION = "-_=*#—"
_ATTRIBUTION_ENDS = (":", "：", "--", "wrote", "wrote.")
_DATE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d(?!\d)|\d\d?[./-]\d\d?[./-]\d\d|\d\d?:\d\d)")
_TIME = re.compile(r"\d[:h]\d\d|\bklo?\.? \d|, \d\d?\.\d\d\b|\d時\d")
_ADDRESS = re.compile(r"\w@[\w-]+\.\w")
_ENDS_WITH_ADDRESS = re.compile(r"@[\w.-]+ ?[>)\]]+ ?[:：]$")
_RULE = re.compile(r"[-_=*—–─]{2,}")
_AFTERTHOUGHT = re.compile(r"(?i)^p\.? ?s\b|[?？]$")
_GROUPWISE = re.compile(r">>> .+@.+\d:\d\d.{0,8} >>>")
# Words of the sender's own in front of what would otherwise be an attribution.
_SENTENCE = re.compile(r"[^<@\d]*?(?:[!?] |\w{4}\. | On [A-Z\d])|(?:[^\s<@\d]+ ){9}")
_LIST_FOOTER = re.compile(r"(?i)mailing list|listinfo|unsubscribe")


class _Kind(Enum):
    BLANK = auto()
    OWN = auto()
    QUOTE = auto()
    INTRODUCTION = auto()


def new_text(text: str) -> str:
    """Quotes that the sender answers one by one stay, because the answers mean nothing without them."""
    if text.startswith(ATTACHED_MARK):
        return text.strip()
    body, mark, attached = text.partition("\n" + ATTACHED_MARK)
    lines = body[:MAX_EXAMINED_CHARS].replace("\r\n", "\n").split("\n", MAX_EXAMINED_LINES)
    kinds, forwarded = _classify(lines[:MAX_EXAMINED_LINES])
    too_long = len(body) > MAX_EXAMINED_CHARS or len(lines) > MAX_EXAMINED_LINES
    if too_long and (forwarded or len(kinds) == min(len(lines), MAX_EXAMINED_LINES)):
        return text.strip()
    own = "\n".join(_own_lines(lines, kinds)).strip()
    kept = (own, "\n".join(lines[len(kinds) :]).strip() if forwarded else "", (mark + attached).strip())
    return "\n\n".join(filter(None, kept)) or text.strip()


def with_forward_marked(text: str, subject: str) -> str:
    """Outlook and others lay out a forward exactly like a reply; only the subject tells them apart."""
    if not phrases.FORWARD_SUBJECT.match(subject):
        return text
    lines = text[:_CHARS_BEFORE_A_FORWARD].partition(ATTACHED_MARK)[0].split("\n")
    kinds, forwarded = _classify(lines)
    start = next(
        (at for at, kind in enumerate(kinds) if kind in (_Kind.QUOTE, _Kind.INTRODUCTION)), len(kinds)
    )
    if start == len(lines) or (forwarded and start == len(kinds)):
        return text
    offset = sum(len(line) + 1 for line in lines[:start])
    return f"{text[:offset]}{FORWARDED_MARK}\n{text[offset:]}"


def without_introduction(text: str) -> str:
    """Without the "On Monday, someone wrote:" or the block of headers that it ends in."""
    written = text.rstrip().split("\n")
    lines = [line.strip(f">{_PADDING}") for line in written]
    for at in range(max(len(lines) - _LONGEST_HEADER_BLOCK, 0), len(lines)):
        if 0 < len(lines[at]) <= _LONGEST_MARKER and _could_introduce(lines[at]):
            span = _introduction([*lines, ">"], [_Kind.OWN if line else _Kind.BLANK for line in lines[:at]])
            if span and span[1] == len(lines):
                del written[span[0] :]
                break
    while written and (not (last := lines[len(written) - 1]) or _RULE.fullmatch(last)):
        written.pop()
    return "\n".join(written)


def _classify(raw_lines: list[str]) -> tuple[list[_Kind], bool]:
    """The kind of each line up to unprefixed history or a forward, and whether a forward comes next."""
    lines = [line.strip(_PADDING) for line in raw_lines]
    kinds: list[_Kind] = []
    candidates = 0
    while (at := len(kinds)) < len(lines):
        line = lines[at]
        if not line:
            kinds.append(_Kind.BLANK)
            continue
        if len(line) <= _LONGEST_MARKER and _starts_forward(line, kinds):
            return kinds, True
        if line[0] == ">" and not _closes_address(lines, at):
            if line[-1] == ">" and len(line) <= _LONGEST_MARKER and _GROUPWISE.fullmatch(line):
                return kinds, _announces_inline_answers(lines[:at])
            kinds.append(_Kind.QUOTE)
            continue
        span = None
        if candidates < _MOST_CANDIDATES and len(line) <= _LONGEST_MARKER and _could_introduce(line):
            span = _introduction(lines, kinds)
            candidates += 1
        if span is None:
            kinds.append(_Kind.QUOTE if _is_wrapped_quote(lines, kinds) else _Kind.OWN)
            continue
        start, end = span
        del kinds[start:]
        if not _next_line(lines, end).startswith(">"):
            # Unprefixed history has no visible end, and answers in it cannot be told from it.
            return kinds, _announces_inline_answers(lines[:start])
        kinds += [_Kind.INTRODUCTION] * (end - start)
    return kinds, False


def _starts_forward(line: str, kinds: list[_Kind]) -> bool:
    if line[0] == ">":
        # Apple Mail quotes the marker too. Further down a quote, it is only history.
        if kinds and kinds[-1] is not _Kind.BLANK and kinds[-1] is not _Kind.OWN:
            return False
        if _Kind.INTRODUCTION in kinds[-3:]:
            return False
        line = line[1:].lstrip()
    return is_forward_marker(line)


def is_forward_marker(line: str) -> bool:
    return line[-1:] in ("-", ":", "：", "=") and phrases.FORWARD_MARKER.match(line) is not None


def _closes_address(lines: list[str], at: int) -> bool:
    """Gmail may wrap an introduction just before the bracket that ends its address."""
    return at > 0 and lines[at - 1].rfind("<") > lines[at - 1].rfind(">") and lines[at].endswith(":")


def _is_wrapped_quote(lines: list[str], kinds: list[_Kind]) -> bool:
    """The tail of a long quoted line that a relay broke off without a prefix."""
    at = len(kinds)
    return (
        0 < at < len(lines) - 1
        and kinds[-1] is _Kind.QUOTE
        and len(lines[at - 1]) >= _WRAP_WIDTH
        and (lines[at - 1][-1].isalpha() or lines[at - 1][-1] == ",")
        and lines[at][0].islower()
        and lines[at + 1].startswith(">")
    )


def _next_line(lines: list[str], at: int) -> str:
    return next(filter(None, lines[at : at + 5]), "")


def _could_introduce(line: str) -> bool:
    if line[0] in _DECORATION or line.endswith(_ATTRIBUTION_ENDS):
        return not line.startswith(("- ", "* ")) and not _RULE.fullmatch(line)
    return _header_of(line) is not None


def _introduction(lines: list[str], kinds: list[_Kind]) -> tuple[int, int] | None:
    """The lines around the next one that introduce an earlier mail, if they do."""
    at = len(kinds)
    line = lines[at]
    if line[0] in _DECORATION and phrases.ORIGINAL_MARKER.search(line):
        following = next((n for n in range(at + 1, min(at + 4, len(lines))) if lines[n]), at)
        return at, _header_block_end(lines, following) or at + 1
    if (end := _header_block_end(lines, at)) is not None:
        # After a colon, the sender is showing us these headers.
        shown = next(filter(None, reversed(lines[max(at - 3, 0) : at])), "").endswith(":")
        return None if shown else (at, end)
    if line.endswith(_ATTRIBUTION_ENDS):
        start = _attribution_start(lines, kinds)
        return None if start is None else (start, at + 1)
    return None


def _header_of(line: str) -> str | None:
    label, colon, _ = line[:40].replace("：", ":").partition(":")
    return phrases.HEADER_LABELS.get(label.strip("* \t\xa0\u3000").lower()) if colon else None


def _header_block_end(lines: list[str], start: int) -> int | None:
    """From, To and Date alone could be a journey, so a subject or an address is needed too."""
    if _header_of(lines[start]) is None:
        return None
    found: dict[str, str] = {}
    end = start
    for at in range(start, min(start + _LONGEST_HEADER_BLOCK, len(lines))):
        if header := _header_of(lines[at]):
            found[header] = lines[at]
            end = at + 1
        elif at - end >= 2 or lines[at].startswith(">"):
            break
    if "from" not in found:
        return None
    dated = _DATE.search(found.get("date", "")[:_LONGEST_MARKER])
    addressed = "@" in found["from"]
    if "subject" in found:
        return end if dated or (addressed and "to" in found) or len(found) > 3 else None
    return end if dated and addressed else None


def _attribution_start(lines: list[str], kinds: list[_Kind]) -> int | None:
    """Where "On Monday, someone wrote:" begins, given its last line. Clients wrap it over up to three."""
    at = len(kinds)
    below = _next_line(lines, at + 1)
    if below.startswith(('"', "“", "„", "«")):  # a person's way of quoting
        return None
    quote_follows = below.startswith(">")
    wordless = None
    for start in range(at, max(at - 3, -1), -1):
        first = lines[start]
        if start < at and (
            kinds[start] is not _Kind.OWN or len(first) > _LONGEST_MARKER or first[-1] in "!?"
        ):
            break
        whole = " ".join(lines[start : at + 1])
        wrote, addressed, timed = phrases.WROTE.search(whole), _ADDRESS.search(whole), _TIME.search(whole)
        if (
            phrases.ATTRIBUTION_OPENING.match(first)
            and _DATE.search(first)
            and (start == at or first[-1] != ".")
        ):
            if wrote and (quote_follows or addressed or timed):
                return start
            if wordless is None and (
                _ENDS_WITH_ADDRESS.search(whole) or (quote_follows and (addressed or timed))
            ):
                wordless = start
        elif wrote and _DATE.search(whole) and _names_sender(first) and (addressed or quote_follows):
            return start
    line = lines[at]
    if wordless is not None or _SENTENCE.match(line):
        return wordless
    if phrases.WROTE.search(line):
        addressed = _ADDRESS.search(line)
        # "You wrote:" may end a sentence of the sender's own, which is longer than a client's line.
        brief = addressed or len(line.split()) <= 6
        return at if (quote_follows and brief) or (addressed and line.startswith("--")) else None
    return at if quote_follows and _ENDS_WITH_ADDRESS.search(line) else None


def _names_sender(line: str) -> bool:
    """As in "Someone <address> wrote on Monday:"."""
    verb = phrases.WROTE.search(line)
    return not _SENTENCE.match(line) and ("<" in line or (verb is not None and verb.start() > 0))


def _announces_inline_answers(lines: list[str]) -> bool:
    return phrases.INLINE_ANSWERS.search(" ".join(lines)[:2000]) is not None


def _own_lines(lines: list[str], kinds: list[_Kind]) -> list[str]:
    # Runs of the sender's lines, each with the quote above it.
    turns: list[tuple[list[str], list[str]]] = [([], [])]
    introduced = False
    for line, kind in zip(lines, kinds, strict=False):
        quote, words = turns[-1]
        if kind is _Kind.OWN or (kind is _Kind.BLANK and words):
            words.append(line)
        elif words:
            turns.append(([line], []))
        else:
            quote.append(line)
        introduced = introduced or kind is _Kind.INTRODUCTION
    quotes = sum(any(quote) for quote, _ in turns)
    if quotes == 1 and not introduced and len(turns) == 2 and _leads_into_quote(turns[0][1]):
        return lines[: len(kinds)]
    while turns:
        quote, words = turns.pop()
        if words := _without_signature(words):
            turns.append((quote, words))
            break
    if quotes == 1 and introduced:
        return [line for _, words in turns for line in words]
    return [line for quote, words in turns for line in (*quote, *words)]


def _leads_into_quote(words: list[str]) -> bool:
    """As in "I get this error:", where the quote is the sender's point."""
    last = next(filter(None, map(str.strip, reversed(words))), "")[-_LONGEST_MARKER:]
    return last.endswith((":", "：")) and not _DATE.search(last) and not _ADDRESS.search(last)


def _without_signature(words: list[str]) -> list[str]:
    filled = [(at, line.strip()) for at, line in enumerate(words) if line and not line.isspace()]
    tail = filled[-_LONGEST_SIGNATURE:]
    for place, (_, line) in enumerate(tail):
        below = [text[:_LONGEST_MARKER] for _, text in tail[place + 1 :]] if line[0] in "-_" else ()
        signed = line == "--" and not any(map(_AFTERTHOUGHT.search, below))
        if signed or (below and _RULE.fullmatch(line) and _LIST_FOOTER.search(below[0])):
            del filled[len(filled) - len(tail) + place :]
            break
    while filled and _is_filler(filled[-1][1]):
        filled.pop()
    return words[: filled[-1][0] + 1] if filled else []


def _is_filler(line: str) -> bool:
    return len(line) <= _LONGEST_MARKER and bool(_RULE.fullmatch(line) or phrases.SENT_FROM.fullmatch(line))
