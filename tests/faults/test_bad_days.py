"""Days on which the model, the relay or the machine lets the served product down."""

import re

import pytest

from tests.e2e.test_observing import TOKEN, logged, scrape
from tests.faults.bad_day import MOST_ESTIMATED_A_MAIL, bad_day
from tests.support.product import Api, Desk, Product, limits, replies_to_the_mail, wait_for, with_servers
from tests.support.servers.model_server import Answer, Fault
from tests.support.servers.relay import STALL


@pytest.fixture
def product(tmp_path, new_database):
    with with_servers(tmp_path / "data", database_url=new_database(), metrics_token=TOKEN) as served, served:
        yield served


def from_many(product, desk, count):
    return [product.send(desk, f"customer{number}@example.com") for number in range(count)]


def recipients(product):
    return sorted(mail.recipients[0] for mail in product.relay.received)


def reasons(desk):
    return [mail["reason"] for mail in desk.mails()]


def test_a_short_bad_day_ends_with_one_answer_for_each_customer(tmp_path, new_database):
    day = bad_day(tmp_path, 90, 3, seed=1, database_url=new_database())

    assert (day.answers, day.counts["needsYou"]) == ({1: 90}, 0)
    assert day.refused_calls > 5
    # The runs that meet the outage weigh more among so few.
    assert 0 < day.spending["estimated"] < 1.5 * 90 * MOST_ESTIMATED_A_MAIL


def test_a_backlog_shows_everywhere_and_outlasts_a_restart(product):
    desk = product.desk(api=product.operator)
    product.model.respond = lambda _: Answer("Overloaded", status=503)
    from_many(product, desk, 5)

    wait_for(lambda: scrape(product).get("mailward_backlog model_down") == 5)
    wait_for(lambda: scrape(product)["mailward_model_paused down"] == 1)
    # One of them may be the probe just then.
    assert re.search("[45] mails wait for the model", " ".join(product.cli("doctor").stdout.split()))
    product.stop()
    product.start()
    wait_for(lambda: any(line.get("cause") == "model_down" for line in logged(product)))
    product.model.respond = replies_to_the_mail

    wait_for(lambda: reasons(desk) == [None] * 5, 70)
    assert (len(set(recipients(product))), len(recipients(product))) == (5, 5)


def test_a_stream_that_ignores_its_cap_is_cut_off_and_nothing_more_is_spent(product):
    desk = product.desk(api=product.operator)
    product.model.respond = lambda _: Answer("On and on. " * 5_000, fault=Fault.STALL, after_output=True)
    product.send(desk)
    wait_for(lambda: desk.api.ok("GET", "/api/admin/model")["pause"] == "overrun")
    assert product.model.hung_up.wait(10)

    later = product.send(desk, "other@example.com")
    wait_for(lambda: desk.mail(later["id"])["reason"] == "model_down")
    assert len(product.model.requests) == 1
    assert desk.api.ok("GET", "/api/budget")["month"]["estimated"] < 1_000_000

    product.model.respond = replies_to_the_mail
    assert product.cli("model", "resume").returncode == 0
    wait_for(lambda: desk.mail(later["id"])["answered"])


def test_sends_that_a_stop_finds_stalled_before_the_mail_left_are_not_unknown(product):
    desk = product.desk(api=product.operator)
    product.relay.sender_faults += [STALL] * 12
    mails = from_many(product, desk, 12)
    wait_for(lambda: not product.relay.sender_faults)

    assert product.stop() == 0
    product.start()

    wait_for(lambda: reasons(desk) == [None] * 12, 60)
    assert recipients(product) == sorted(mail["from"]["address"] for mail in mails)


def test_a_restore_answers_nobody_until_a_person_says_to_go_on(product, tmp_path, new_database):
    desk = product.desk(api=product.operator)
    with limits(product, repliesPerInboxHour=1, budgetDay=0):
        mails = from_many(product, desk, 4)
        wait_for(lambda: reasons(desk) == ["budget"] * 4)
        desk.api.ok("PATCH", "/api/admin/settings", {"budgetDay": None})
        wait_for(lambda: reasons(desk).count("reply_limit") == 3)
        desk.api.ok("PATCH", "/api/admin/settings", {"budgetDay": 0})
        mails.append(product.send(desk, "late@example.com"))
        assert product.cli("backup", tmp_path / "backup.zip").returncode == 0
    wait_for(lambda: reasons(desk) == [None] * 5)
    product.stop()

    restored = Product(tmp_path / "restored", **{**product.settings, "database_url": new_database()})
    said = " ".join(restored.cli("restore", tmp_path / "backup.zip").stdout.split())
    assert "had 4 mails open" in said
    assert "revoked since the backup work again" in said
    with restored:
        desk = Desk(Api(restored.url, desk.api.token), desk.agent_id, desk.inbox_id, desk.address)
        desk.api.ok("PATCH", "/api/admin/settings", {"budgetDay": None, "repliesPerInboxHour": None})
        new = restored.send(desk, "new@example.com")
        wait_for(lambda: desk.mail(new["id"])["answered"])
        held = desk.mails(folder="needs_you", status="dispatched")
        assert ([mail["reason"] for mail in held], len(recipients(product))) == (["restored"] * 4, 6)

        desk.api.ok("POST", f"{desk.path}/bulk", {"action": "dismiss", "ids": [m["id"] for m in held[2:]]})
        for done in (2, 0):
            assert (
                desk.api.ok("POST", f"{desk.path}/bulk", {"action": "retry", "reason": "restored"})["done"]
                == done
            )
        wait_for(lambda: all(desk.mail(mail["id"])["answered"] for mail in held[:2]))
    went_on = [mail.recipients[0] for mail in product.relay.received[6:]]
    assert sorted(went_on) == sorted(mail["from"]["address"] for mail in held[:2])
