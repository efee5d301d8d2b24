"""Whether a failed delivery shows the recipient's address to be dead (RFC 3463)."""

import re

from mailward.domain.mail import Trouble

_STATUS = re.compile(r"(?<![\d.])[45]\.\d\.\d{1,3}(?!\.?\d)")
# No such mailbox, no such domain, a malformed or a former address, a disabled mailbox, no route.
_DEAD_STATUSES = ("5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1", "5.4.4")
# Servers give these for any cause, so the words decide.
_VAGUE_STATUSES = ("5.0.0", "5.1.0", "5.2.0", "5.3.0", "5.4.1", "5.5.0")
_DEAD = re.compile(
    r"(?i)(?:user|recipient|mailbox|address|account)(?: name)? (?:is |was )?(?:unknown|not found|disabled)"
    r"|(?:unknown|invalid|no such|no valid) (?:user|recipient|mailbox|address)|does(?: not|n't) exist"
    r"|does(?: not|n't) have an? \S+ account|mailbox unavailable|unrouteable address"
    r"|(?:host|domain) not found"
)
_NOT_ITS_FAULT = re.compile(
    r"(?i)(?:mail|in)box (?:is )?full|over ?quota|quota exceeded|exceeded .{0,20}quota|out of storage"
    r"|sender(?:'s)? (?:address |domain )?(?:was |is )?(?:rejected|denied|verify|unknown|invalid|does not)"
    r"|domain of sender|at a rate|too (?:large|big)"
)
_POLICY = re.compile(r"(?i)\b(?:spam|policy|block(?:ed|list\w*)|blacklist\w*|reputation|dmarc|spf|virus)\b")
_REFUSAL = re.compile(r"(?<![\w.-])5[0-7]\d[ -]")


def failure_trouble(words: str, *, presumed_dead: bool = False) -> Trouble:
    """For a delivery that has failed for good. `words` holds the reason, and any status code.

    A hard bounce stops all mail to the address, so it needs evidence. `presumed_dead` is a provider's view,
    which stands unless the words say otherwise.
    """
    status = next((each for each in _STATUS.findall(words) if each not in _VAGUE_STATUSES), None)
    if status:
        dead = status in _DEAD_STATUSES
    else:
        dead = bool(presumed_dead or _DEAD.search(words)) and not _POLICY.search(words)
    return Trouble.HARD_BOUNCE if dead and not _NOT_ITS_FAULT.search(words) else Trouble.UNDELIVERED


def checked_trouble(claimed: Trouble, words: str) -> Trouble:
    """Providers sort bounces to guard their reputation, so the receiving server's words are read too."""
    if claimed is Trouble.HARD_BOUNCE:
        return failure_trouble(words, presumed_dead=True)
    return Trouble.UNDELIVERED if claimed is Trouble.SOFT_BOUNCE and _REFUSAL.search(words) else claimed
