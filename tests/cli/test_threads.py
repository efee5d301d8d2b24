"""Stepping into a thread on the command line."""

from tests.support.cli import Cli
from tests.support.people import ANSWER, answer_through
from tests.support.product import wait_for


def test_the_command_line_does_it_all(product):
    cli, desk = Cli(product), product.desk(replyPolicy="review")
    mail = product.send(desk)
    wait_for(lambda: desk.mail(mail["id"])["replies"])

    assert "has this thread, until" in cli.text("thread", "take-over", mail["id"])
    assert cli.text("thread", "hand-back", mail["threadKey"]).strip() == "The agent has this thread."
    wait_for(
        lambda: (
            [each["state"] for each in desk.mail(mail["id"])["replies"]] == ["rejected", "pending_approval"]
        )
    )

    me = answer_through(cli.text("thread", "answer", mail["id"]).strip(), product, desk)
    assert all(each in cli.text("thread", "show", mail["id"]) for each in (me, ANSWER, "withdrawn"))
    assert cli.json("thread", "resolve", mail["id"])["takenOverBy"] is None
    assert desk.mail(mail["id"])["reason"] == "answered_by_person"
    assert "No such thread" in cli.refusal("thread", "resolve", desk.inbox_id)


def test_a_thread_is_assigned_and_a_colleagues_needs_a_confirmation(product):
    cli, desk = Cli(product), product.desk(replyPolicy="review")
    mail = product.send(desk)
    desk.api.ok("POST", "/api/members", {"email": "day@shop.example", "role": "reviewer"})
    cli.text("thread", "take-over", mail["id"])
    assert (
        cli.json("thread", "assign", mail["id"], "Day@shop.example")["assignee"]["email"]
        == "day@shop.example"
    )

    for verb in ("take-over", "answer", "resolve", "hand-back"):
        declined = cli("thread", verb, mail["id"], stdin="n\n")
        assert declined.exit_code == 1 and "day@shop.example has this thread" in declined.stderr
    later = product.send(desk, In_Reply_To=mail["messageId"])
    assert "still open" in cli.text("thread", "resolve", mail["id"], "--up-to", mail["id"], "--yes")
    assert [desk.mail(each["id"])["reason"] for each in (mail, later)] == ["resolved", "taken_over"]
    cli.text("thread", "unassign", mail["id"])
    assert "nobody has it now" in cli.text("thread", "show", mail["id"])
