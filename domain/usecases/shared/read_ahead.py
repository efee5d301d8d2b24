"""Asking at once for what a transaction's later steps will read, to save their round trips.

Nothing here is awaited, and no result depends on it. A long thread is read step by step as before.
"""

from uuid import UUID

from mailward.domain.agents.conversations import Message, ThreadSession
from mailward.domain.agents.run import Run
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.money.budget import Attempt, Task
from mailward.domain.replies.reply import Reply
from mailward.ports.store import Transaction, newest

_SHORT = newest(6)


def mails(tx: Transaction, thread_key: UUID) -> None:
    tx.find(InboundEmail, _SHORT, thread_key=thread_key)


def thread(tx: Transaction, thread_key: UUID) -> None:
    mails(tx, thread_key)
    tx.find(Reply, _SHORT, thread_key=thread_key)
    tx.get(ThreadSession, thread_key)


def conversation(tx: Transaction, conversation_id: UUID) -> None:
    thread(tx, conversation_id)
    tx.find(Message, _SHORT, conversation_id=conversation_id)
    tx.first(Run, newest(1), conversation_id=conversation_id)


def replies(tx: Transaction, mail_id: UUID) -> None:
    tx.find(Reply, inbound_id=mail_id)


def books(tx: Transaction, run_id: UUID) -> None:
    tx.get(Run, run_id)
    tx.get(Task, run_id)
    tx.find(Attempt, task_id=run_id)
