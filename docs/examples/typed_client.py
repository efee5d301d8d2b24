"""Answers waiting mail through a client that was generated from /openapi.json."""

import os

from mailward_client import AuthenticatedClient
from mailward_client.api.actions import get_inbound, list_inbound, reply
from mailward_client.models import (
    GetInbound,
    InboundList,
    ListInbound,
    MailPage,
    ReplyReceipt,
    WriteReply,
)

client = AuthenticatedClient(os.environ["MAILWARD_URL"], os.environ["MAILWARD_KEY"])

waiting = list_inbound.sync(client=client, body=ListInbound(unanswered=True))
assert isinstance(waiting, InboundList), waiting  # a refusal is a Failure
for item in waiting.items:
    mail = get_inbound.sync(client=client, body=GetInbound(item.id))
    assert isinstance(mail, MailPage), mail
    text = f"Thank you for your mail about {mail.untrusted.subject}."
    receipt = reply.sync(client=client, body=WriteReply(mail.id, text))
    assert isinstance(receipt, ReplyReceipt), receipt
