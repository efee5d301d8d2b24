import pytest

from mailward.domain.mail import Automatic, Mailbox, Trouble
from mailward.domain.mail.automatic import MailFacts, automatic_kind, bounce_trouble

STATUS, ATTACHED = "message/delivery-status", "message/rfc822"


def mail(
    sender="customer", subject="Hello", path="customer@example.com", report="", parts=(), text="", **headers
):
    return MailFacts(
        headers={name.replace("_", "-"): [value] for name, value in headers.items()},
        return_path=path,
        author=Mailbox(f"{sender}@example.com"),
        subject=subject,
        content_type="multipart/report" if report else "multipart/mixed",
        report_type=report,
        part_types=frozenset(parts),
        opening=text,
    )


KINDS = {
    None: [
        mail(path=None),
        mail(auto_submitted="No (a person)"),
        mail(subject="Out of office next week", text="I am out of the office, so ship it later."),
        mail(subject="Out of office: ship later"),
        mail(subject="Re: Automatic reply: Order", in_reply_to="<a@example.com>"),
        mail(subject="Auto-reply: how do I turn it off?"),
        mail(subject="Fwd: Undeliverable: Order", parts=[STATUS, ATTACHED], text="550 5.1.1 User unknown"),
        mail(subject="Delivery failed", text="My parcel could not be delivered. Write to me@example.com"),
        mail("postmaster", "A question about your service"),
        mail("postmaster", "Fwd: Undeliverable", parts=[ATTACHED]),
        mail("noreply", reply_to="Visitor <visitor@example.org>"),
        mail("juno.replyer"),
        mail(subject="Read: the manual is wrong", text="Page 4 shows another lid."),
        mail(subject="Recall: is my kettle affected?", text="I read about it today."),
        mail(subject="Accepted: your offer", text="Please send the lamp."),
        mail(in_reply_to="<a@example.com>", text="Nobody reacted to your message: why?"),
        mail(x_auto_response_suppress="All"),
        mail(precedence="normal"),
    ],
    Automatic.BOUNCE: [
        mail(report="delivery-status"),
        mail("MAILER-DAEMON"),
        mail(x_failed_recipients="gone@example.com", auto_submitted="auto-replied"),
        mail("postmaster", "Unzustellbar: Bestellung"),
        mail("postmaster", "Re: Order", text="Your message could not be delivered."),
        mail("postmaster", "Teslim edilemez", path=""),
        mail("system", path="", parts=[ATTACHED]),
        mail("users-owner", "Message rejected", list_id="<users.example.com>"),
    ],
    Automatic.AUTO_REPLY: [
        mail(auto_submitted="(away) Auto-Replied; owner=x"),
        mail(auto_submitted="auto-generated"),
        mail(path=""),
        mail(path=None, return_path="<>"),
        mail(x_autoreply="yes"),
        mail(precedence="auto_reply"),
        mail(subject="Réponse automatique : Commande"),
        mail(subject="Out of Office: Order", in_reply_to="<a@example.com>"),
        mail(report="disposition-notification"),
        mail("no-reply", "Delivery status: shipped", text="We could not deliver your parcel."),
        mail("orders.DoNotReply", reply_to="help@example.com"),
        mail("ne-pas-repondre"),
        mail(subject="Gelesen: Bestellung", text="Ihre Nachricht\n\n An: Shop\n\n wurde am Montag gelesen."),
        mail(subject="Recall: Order", text='Customer would like to recall the message, "Order".'),
        mail(parts=["text/vnd.google.email-reaction+json"]),
        mail(in_reply_to="<a@example.com>", text="[like]  A. Customer reacted to your message:\n____"),
    ],
    Automatic.FEEDBACK_REPORT: [
        mail(report="feedback-report", auto_submitted="auto-generated"),
        mail(subject="complaint about message from 192.0.2.1", parts=[ATTACHED]),
    ],
    Automatic.LIST: [
        mail(list_id="<users.example.com>"),
        mail(list_unsubscribe="<https://example.com/stop>", auto_submitted="auto-generated"),
        mail(precedence="Bulk"),
    ],
}


@pytest.mark.parametrize(
    ("facts", "kind"), [(facts, kind) for kind, mails in KINDS.items() for facts in mails]
)
def test_mail_is_of_its_kind(facts, kind):
    assert automatic_kind(facts) == kind


@pytest.mark.parametrize(
    ("action", "status", "words", "trouble"),
    [
        ("failed", "5.1.1", "", Trouble.HARD_BOUNCE),
        ("", "", "No such user", Trouble.HARD_BOUNCE),
        ("failed", "5.2.2", "", Trouble.UNDELIVERED),
        ("failed", "4.4.7", "", Trouble.UNDELIVERED),
        ("failed", "5.7.1", "550 5.7.1 Recipient does not exist in our allow list", Trouble.UNDELIVERED),
        ("failed", "5.7.26", "Unauthenticated email is not accepted", Trouble.UNDELIVERED),
        ("failed", "5.1.7", "", Trouble.UNDELIVERED),
        ("failed", "5.1.8", "Domain of sender address a@b.example does not exist", Trouble.UNDELIVERED),
        ("failed", "5.1.0", "Sender address rejected: User unknown", Trouble.UNDELIVERED),
        ("failed", "5.0.0", "550 5.7.1 Mailbox unavailable", Trouble.UNDELIVERED),
        ("failed", "5.0.0", "554 Mailbox unavailable: blocked as spam", Trouble.UNDELIVERED),
        ("failed", "5.2.1", "The user is receiving mail at a rate that prevents more", Trouble.UNDELIVERED),
        ("failed", "5.0.0", "554 Transaction failed", Trouble.UNDELIVERED),
        ("failed", "5.0.0", "550 5.1.1 Gone", Trouble.HARD_BOUNCE),
        ("failed", "5.1.10", "RESOLVER.ADR.RecipientNotFound", Trouble.HARD_BOUNCE),
        ("failed", "5.5.0", "550 Requested action not taken: mailbox unavailable", Trouble.HARD_BOUNCE),
        ("delayed", "5.0.0", "", Trouble.SOFT_BOUNCE),
        ("", "", "Warning: message delayed 24 hours", Trouble.SOFT_BOUNCE),
        ("", "", "Please confirm that you are a person", Trouble.SOFT_BOUNCE),
        ("delivered", "2.0.0", "", None),
        ("", "", "Successful Mail Delivery Report", None),
    ],
)
def test_only_a_lasting_failure_is_a_hard_bounce(action, status, words, trouble):
    assert bounce_trouble(action, status, words) == trouble
