from email.message import EmailMessage
from email.policy import SMTP
from uuid import uuid4

CUSTOMER = "customer@example.com"


def compose(to, sender=CUSTOMER, subject="My order", text="Where is it?", *, html=None, files=(), **headers):
    """Headers are named with underscores, as in In_Reply_To, and None leaves one out."""
    message = EmailMessage(SMTP)
    fields = {"From": sender, "To": to, "Subject": subject, "Message_ID": f"<{uuid4().hex}@example.com>"}
    for name, value in {**fields, **headers}.items():
        if value is not None:
            message[name.replace("_", "-")] = value
    message.set_content(text)
    if html:
        message.add_alternative(html, subtype="html")
    for name, content_type, content in files:
        message.add_attachment(content, *content_type.split("/"), filename=name)
    return message.as_bytes()
