from uuid import UUID

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.replies.answers import PersonAnswer, cited_thread, mailto_link
from tests.domain.inboxes.test_mail_states import ID, NEW, NOW
from tests.support.people import fields_of

SUBJECTS = st.text() | st.sampled_from(
    ["a&bcc=spy@example.com", "Hi\r\nBcc: spy@example.com", "Re: [#0123abcd]"]
)


@given(
    subject=SUBJECTS, header_id=st.none() | st.text(min_size=1), local=st.sampled_from(["a+b", "a&cc=b?c"])
)
def test_a_link_adds_no_recipient_and_its_subject_finds_its_own_thread(subject, header_id, local):
    mail = evolve(NEW, sender=f"{local}@example.com", subject=subject, header_id=header_id)
    twin = evolve(mail, thread_key=UUID(int=2))
    fields = fields_of(mailto_link(mail, "support@example.com"))
    answer = PersonAnswer(ID, ID, mail.sender, NOW, "me@example.com", "", fields["subject"], "", "<a@x>", ())

    assert fields.keys() - {"in-reply-to"} == {"to", "bcc", "subject"}
    assert (fields["to"], fields["bcc"]) == (mail.sender, "support@example.com")
    assert "\n" not in fields["subject"]
    assert cited_thread(answer, [twin, mail]) == mail.thread_key
