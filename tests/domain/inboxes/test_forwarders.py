from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.inboxes.forwarders import forwarded, kind_of, taken_from
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Forwarder, ForwarderKind
from mailward.domain.mail import Forwarding, Mailbox, Proof

addresses = st.sampled_from(["form@shop.example", "group@shop.example", "a@example.com", "b@example.net"])
mailboxes = st.builds(Mailbox, addresses)
claims = st.builds(
    Forwarding,
    author=mailboxes,
    group=st.none() | addresses,
    reply_to=st.lists(mailboxes, max_size=2).map(tuple),
    group_proved=st.booleans(),
    author_proof=st.sampled_from([None, Proof.DKIM]),
)
mails = st.builds(evolve, st.builds(InboundEmail, sender=addresses), forwarding=claims)
named = st.lists(st.builds(Forwarder, addresses), max_size=3, unique_by=lambda each: each.address)


@given(mails, named, st.booleans())
def test_only_a_named_forwarder_with_proof_or_a_release_changes_the_correspondent(mail, forwarders, released):
    after, said = forwarded(mail, forwarders, released=released), mail.forwarding
    assert forwarded(after, forwarders, released=released) == after
    if after != mail:
        kind = kind_of(forwarders, taken_from(after))
        assert kind and (released or said.group_proved or said.author_proof)
        if after.authenticated:
            assert kind is ForwarderKind.GROUP and said.author_proof and after.sender == said.author.address
