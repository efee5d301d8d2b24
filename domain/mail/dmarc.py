"""When an SPF or DKIM domain speaks for the From domain (RFC 9989).

Only alignment is read from a record: `p=none` never turns a failure into a pass.
"""

from collections.abc import Iterable, Mapping

from attrs import frozen

MAX_WALK = 8


@frozen
class Policy:
    strict_spf: bool = False
    strict_dkim: bool = False
    # The psd tag: True for a public suffix, False for an organization's top, None if it does not say.
    public_suffix: bool | None = None

    @property
    def ends_walk(self) -> bool:
        return self.public_suffix is not None


@frozen
class Standing:
    """A domain's organization, and the policy that applies to the domain."""

    organization: str
    policy: Policy | None


def is_dmarc_record(text: str) -> bool:
    name, _, version = text.partition(";")[0].partition("=")
    return name.strip().lower() == "v" and version.strip() == "DMARC1"


def record_tags(record: str) -> dict[str, str]:
    pairs = (tag.partition("=") for tag in record.lower().split(";"))
    return {name.strip(): value.strip() for name, _, value in pairs}


def read_policy(texts: Iterable[str]) -> Policy | None:
    """The policy among a name's TXT records. Several count as none."""
    records = [text for text in texts if is_dmarc_record(text)]
    if len(records) != 1:
        return None
    tags = record_tags(records[0])
    return Policy(
        strict_spf=tags.get("aspf") == "s",
        strict_dkim=tags.get("adkim") == "s",
        public_suffix={"y": True, "n": False}.get(tags.get("psd", "")),
    )


def tree_walk(domain: str) -> list[str]:
    """The names whose `_dmarc` records to read, in order, until one ends the walk."""
    labels = domain.split(".")
    return [domain, *(".".join(labels[-count:]) for count in range(min(len(labels), MAX_WALK) - 1, 0, -1))]


def standing(domain: str, policies: Mapping[str, Policy]) -> Standing:
    """`policies` holds what the tree walk found, by name."""
    organization, inherited = domain, None
    for name in tree_walk(domain):
        if (policy := policies.get(name)) is None:
            continue
        if policy.public_suffix and name != domain:
            organization = ".".join(domain.split(".")[-name.count(".") - 2 :])
            inherited = policies.get(organization, policy)
        else:
            organization, inherited = name, policy
        if policy.ends_walk:
            break
    return Standing(organization, policies.get(domain, inherited))


def could_align(author_domain: str, identifier: str) -> bool:
    """False where no record could align the two: a top-level domain is nobody's organization."""
    return author_domain.rsplit(".", 2)[-2:] == identifier.rsplit(".", 2)[-2:]


def relaxed_alignment(author: Standing, identifier: Standing, *, dkim: bool) -> bool:
    """Whether two different domains align. Equal domains always do, with or without a record."""
    if author.policy is None or (author.policy.strict_dkim if dkim else author.policy.strict_spf):
        return False
    return author.organization == identifier.organization
