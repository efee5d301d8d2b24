from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.inboxes.admission import Facts, reason_to_hold
from mailward.domain.inboxes.mail_states import TRUSTED_BUT_HELD

SENDER = "customer@example.com"
facts = st.builds(Facts, sender=st.just(SENDER), matched_pattern=st.sampled_from([None, "*", SENDER]))


@given(facts)
def test_mail_is_admitted_exactly_when_nothing_speaks_against_it(mail):
    trusted = mail.readable and mail.authenticated and mail.matched_pattern and not mail.from_itself
    trusted = trusted and not mail.for_postmaster
    wanted = trusted and not mail.forwarder_alone and (not mail.automatic or mail.matched_pattern == SENDER)
    reason = reason_to_hold(mail)

    assert (reason is None) == bool(wanted and not mail.paused and mail.affordable)
    assert (reason is None or reason in TRUSTED_BUT_HELD) == bool(wanted)
