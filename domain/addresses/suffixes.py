"""What the Public Suffix List, as it comes with the library, says of a domain."""

from functools import cache

from publicsuffixlist import PublicSuffixList

# RFC 2606 and RFC 6762, appendix G. No registry has these, and yet they are in use.
_PRIVATE_ENDINGS = frozenset(
    (
        "example",
        "test",
        "invalid",
        "localhost",
        "local",
        "internal",
        "intranet",
        "private",
        "corp",
        "home",
        "lan",
    )
)


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def registered_domain(domain: str) -> str:
    """The name that somebody bought."""
    return _suffixes().privatesuffix(domain) or domain


def has_known_ending(domain: str) -> bool:
    is_private = domain.rpartition(".")[2] in _PRIVATE_ENDINGS
    return is_private or _suffixes().publicsuffix(domain, accept_unknown=False) is not None
