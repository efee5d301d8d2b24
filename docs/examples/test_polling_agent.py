from polling_agent import answer_next


def test_a_question_gets_one_answer(mailward):
    mailward.receive("When does my order ship?", sender="customer@example.com")

    assert answer_next(mailward.url, mailward.claim_key)
    assert not answer_next(mailward.url, mailward.claim_key)

    [reply] = mailward.sent
    assert reply.recipient == "customer@example.com"
    assert "two days" in reply.text


def test_a_refund_goes_to_a_person(mailward):
    inbound_id = mailward.receive("I want a refund.")

    answer_next(mailward.url, mailward.claim_key)

    assert mailward.sent == []
    assert mailward.mail(inbound_id)["condition"] == "needs_person"


def test_the_owner_can_have_it_write_again(mailward):
    thread = mailward.mail(mailward.receive("Is the lamp in stock?"))["threadKey"]
    answer_next(mailward.url, mailward.claim_key)

    coaching = {"text": "Wrong! Write to him that it is sold out."}
    mailward.api("POST", f"{mailward.inbox_path}/threads/{thread}/agent-messages", coaching)
    answer_next(mailward.url, mailward.claim_key, wait=5)

    assert "sold out" in mailward.sent[1].text


def test_an_answer_outlasts_a_failing_transport(mailward):
    mailward.receive("When does my order ship?")
    mailward.fail_next_send()

    answer_next(mailward.url, mailward.claim_key)
    assert mailward.sent == []

    mailward.advance(minutes=1)
    assert len(mailward.sent) == 1
