"""With the real embedding model."""

import re

import pytest

from mailward.adapters.knowledge.index import LocalIndex
from mailward.domain.agents.run import Run
from mailward.domain.knowledge.articles import Article, ArticleState, Citation, Content, Embedding, Library
from mailward.domain.knowledge.gaps import Gap
from mailward.domain.replies.reply import Reply
from mailward.domain.usecases.knowledge.citations import sources_of
from mailward.domain.usecases.knowledge.indexing import Indexing
from mailward.domain.usecases.knowledge.retrieval import Retrieval
from mailward.domain.usecases.mailbox import deletion
from tests.support.agents import refused, tell, woken
from tests.support.knowledge import MONEY_BACK, SHOP, found, letter, stock
from tests.support.world import World


@pytest.fixture
async def memory_world():
    async with World(None).open() as opened:
        yield opened


async def cited(world, desk):
    (reply,) = await world.all(Reply)
    given = await sources_of(world.core, desk.owner.owner_id, desk.agent.id, reply.id)
    return [(each.title, each.deleted) for each in given]


async def gaps(world, desk):
    groups = await world.services.gaps.groups(desk.owner.owner_id, desk.agent.id)
    return [sorted(gap.question for gap in group) for group in groups]


async def test_a_run_starts_with_its_passages_and_its_reply_names_them(world):
    desk = await world.desk()
    added = await stock(world, desk)
    await world.receive(desk, text=letter(MONEY_BACK), subject="Hello")
    await world.run_jobs()

    (run,) = await world.all(Run)
    assert re.findall('<article title="(.*?)"', run.context)[0] == "Returns"
    assert SHOP["Returns"] in run.context.partition("</knowledge>")[0]
    await world.services.articles.delete(desk.owner, desk.agent.id, added["Returns"].id)
    assert (await cited(world, desk))[0] == ("Returns", True)
    assert "Returns" not in await found(world, desk, MONEY_BACK)


async def test_a_webhook_agent_gets_the_same_and_what_it_looks_up_is_a_source(memory_world):
    world = memory_world
    desk = await world.desk("webhook")
    await stock(world, desk)
    mail = await world.receive(desk, text=MONEY_BACK, subject="Hello")
    agent = await woken(world, desk)

    run, _ = await world.services.webhook_agent.context(agent)
    assert SHOP["Returns"] in run.context
    assert SHOP["Opening hours"] not in run.context
    result = await world.act(agent, "search_knowledge", query="When do you close?")
    assert result["items"][0]["passage"] == SHOP["Opening hours"]
    await world.act(agent, "reply", inboundId=mail.id, text="Send it back.")
    assert {("Returns", False), ("Opening hours", False)} <= set(await cited(world, desk))


async def test_a_polling_agent_gets_passages_with_the_mail(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk, text=MONEY_BACK, subject="Hello")
    assert (await world.act(desk.key, "get_inbound", inboundId=mail.id))["knowledge"] is None
    await stock(world, desk)
    for _ in range(2):
        read = await world.act(desk.key, "get_inbound", inboundId=mail.id)
    await world.act(desk.key, "reply", inboundId=mail.id, text="Send it back.")
    assert [title for title, _ in await cited(world, desk)] == [
        each["title"] for each in read["knowledge"]["items"]
    ]
    assert read["knowledge"]["items"][0]["title"] == "Returns"


async def test_the_owners_message_is_looked_up_too(memory_world):
    world = memory_world
    desk = await world.desk()
    mail = await world.receive(desk, text="Hello")
    await world.run_jobs()
    await stock(world, desk)
    await tell(world, desk, mail, "Tell them which credit cards we take.")
    await world.run_jobs()
    assert SHOP["Paying"] in (await world.all(Run))[-1].context


async def test_each_question_of_a_mail_finds_its_part_of_a_long_article(memory_world):
    world = memory_world
    desk = await world.desk()
    history = "".join(
        f"## The year {year}\n{'Our founders kept sheep in the hills. ' * 20}\n" for year in range(1990, 2000)
    )
    await stock(
        world, desk, {"Handbook": history + "".join(f"## {title}\n{text}\n" for title, text in SHOP.items())}
    )
    query = letter("Can I put my woollen jumper in the dryer? And is the store open on Saturday?")
    (passage,) = (
        await world.services.retrieval.for_query(desk.owner.owner_id, desk.agent.id, query)
    ).passages
    assert SHOP["Caring for wool"] in passage.passage
    assert SHOP["Opening hours"] in passage.passage


async def test_adding_again_updates_and_the_totals_stay_true(world):
    desk, articles = await world.desk(), world.services.articles
    at = (desk.owner, desk.agent.id)
    first = await articles.add_text(*at, Content("Hours", "Nine to five."))
    assert (await articles.add_text(*at, Content(" hours ", "Ten to six."))).article.id == first.article.id
    await articles.add_file(
        *at, "faq.csv", b"Q,A\nParking?,Behind.\nDogs?,Welcome.\nWifi?,Free.\nWifi?,Ask us."
    )
    await world.services.indexing.catch_up()
    assert (await found(world, desk, "May I bring my puppy?"))[0] == "Dogs?"
    again = await articles.add_file(
        *at, "faq.csv", b"Q,A\nParking?,In front.\nWifi?,Free.\nWifi?,Ask us.\nLift?,No."
    )

    assert (again.added, again.updated, again.unchanged, again.removed) == (1, 1, 1, 1)
    stored = {each.title: each.text for each in await world.all(Article)}
    assert stored == {
        "hours": "Ten to six.",
        "Parking?": "In front.",
        "Wifi?": "Free.\n\nAsk us.",
        "Lift?": "No.",
    }
    (library,) = await world.all(Library)
    assert (library.articles, library.length) == (4, sum(map(len, stored.values())))
    assert "Dogs?" not in await found(world, desk, "May I bring my puppy?")
    # Before it has vectors, its words find it.
    assert (await found(world, desk, "Is there a lift?"))[0] == "Lift?"


async def test_a_full_inbox_refuses_a_file_whole(world, monkeypatch):
    monkeypatch.setattr("mailward.domain.knowledge.articles.MAX_ARTICLES", 2)
    desk = await world.desk()
    await world.services.articles.add_file(desk.owner, desk.agent.id, "a.csv", b"Q,A\nOne?,1")
    await world.services.articles.add_text(desk.owner, desk.agent.id, Content("Two", "2"))
    with refused("too_large", "at most 2 articles"):
        await world.services.articles.add_file(desk.owner, desk.agent.id, "a.csv", b"Q,A\nThree?,3\nFour?,4")
    assert {each.title for each in await world.all(Article)} == {"One?", "Two"}


async def test_an_article_that_is_edited_while_it_is_embedded_gets_the_new_vectors(world, monkeypatch):
    desk, index = await world.desk(), world.services.indexing.index
    article = (
        await world.services.articles.add_text(desk.owner, desk.agent.id, Content("Note", SHOP["Paying"]))
    ).article
    embed = index.embed

    async def edit_meanwhile(taken):
        # This takes the owner's lock, so it would hang if embedding held it.
        await world.services.articles.edit(desk.owner, desk.agent.id, article.id, None, SHOP["Returns"])
        return await embed(taken)

    monkeypatch.setattr(index, "embed", edit_meanwhile)
    await world.services.indexing.catch_up()
    assert await world.all(Embedding) == [await embed(await world.fresh(article))]


async def test_without_a_model_words_are_searched_until_one_is_there(memory_world, tmp_path):
    world = memory_world
    desk, broken = await world.desk(), LocalIndex(str(tmp_path))
    at = (desk.owner.owner_id, desk.agent.id)
    for title, text in SHOP.items():
        await world.services.articles.add_text(desk.owner, desk.agent.id, Content(title, text))
    await Indexing(world.core, broken).catch_up()

    assert {each.state for each in await world.all(Article)} == {ArticleState.READY}
    assert "could not be loaded" in (await Indexing(world.core, broken).progress(*at)).words_only
    by_words = Retrieval(world.core, broken)
    assert [each.title for each in (await by_words.for_query(*at, "Do you do refunds?")).passages] == [
        "Returns"
    ]
    assert not (await by_words.for_query(*at, "I cannot log on")).passages
    await world.services.indexing.catch_up()
    assert (await found(world, desk, "I cannot log on"))[0] == "Forgotten password"


async def test_gaps_are_grouped_and_close_when_an_article_answers_them(world):
    desk = await world.desk()
    await stock(world, desk)
    vouchers = ["Can I buy a gift voucher for my sister?", "Do you sell gift vouchers?"]
    job = "Are you hiring apprentices this summer?"
    for text in (*vouchers, MONEY_BACK, f"Which credit cards do you accept? {job}"):
        mail = await world.receive(desk, text=letter(text), subject="Question")
    await world.receive(desk, text="Thanks a lot!\n\nKind regards,\nA customer", subject="Thanks")
    await world.run_jobs()

    assert await gaps(world, desk) == [vouchers, [job]]
    await stock(world, desk, {"Gift vouchers": "We sell them for any amount."})
    assert await gaps(world, desk) == [[job]]
    await world.services.gaps.dismiss(desk.owner, desk.agent.id, [mail.id])
    assert await gaps(world, desk) == []

    await deletion.delete_inbox(world.core, desk.owner, desk.agent.id)
    assert [await world.all(kind) for kind in (Article, Embedding, Library, Citation, Gap)] == [[]] * 5


WELCOME = {"Lamp shop help": "Welcome to the help pages of the lamp shop."}
LAMPS = ["Are your lamps dimmable?", "Can I rent lamps for a wedding?", "Which bulb fits the Oslo lamp?"]


async def listed(world, desk):
    return sorted(question for group in await gaps(world, desk) for question in group)


async def test_a_vague_article_covers_nothing_and_a_gap_outlives_the_article_that_covers_it(world):
    desk = await world.desk()
    added = await stock(world, desk, WELCOME)
    for text in (*LAMPS, "Thanks, that is great!", "Great, that helps a lot!"):
        await world.receive(desk, text=text, subject="Lamps" if text in LAMPS else "Hello")
    await world.run_jobs()
    assert await listed(world, desk) == LAMPS

    added |= await stock(
        world,
        desk,
        {"Dimming": "All our lamps work with a dimmer.", "Lamp care": "Dust it with a dry cloth."},
    )
    assert await listed(world, desk) == LAMPS[1:]
    for title in ("Dimming", "Lamp care", *WELCOME):
        await world.services.articles.delete(desk.owner, desk.agent.id, added[title].id)
        assert await listed(world, desk) == LAMPS


async def test_a_question_that_an_article_answers_in_other_words_is_no_gap(memory_world):
    world = memory_world
    desk = await world.desk()
    await stock(world, desk, SHOP | WELCOME)
    for text in (
        MONEY_BACK,
        "Can I get a refund?",
        "Are you open on Sunday?",
        "Is my jumper safe in a dryer?",
    ):
        await world.receive(desk, text=letter(text), subject="Hello")
    await world.run_jobs()
    assert await listed(world, desk) == []


async def test_an_escalated_question_is_a_gap_until_a_newer_article_covers_it(world):
    desk = await world.desk("mcp")
    questions = ["Do you repair lamps?", "I want to cancel my order 1234."]

    async def escalate(text):
        mail = await world.receive(desk, text=letter(text), subject="Hello")
        await world.act(desk.key, "get_inbound", inboundId=mail.id)
        await world.act(desk.key, "escalate", inboundId=mail.id, reason="I do not know.")

    await escalate(questions[1])
    assert await listed(world, desk) == questions[1:]
    added = await stock(world, desk, {"Lamp repairs": "Ask us whether we repair your lamp."})
    for text in (questions[0], "Thanks, that is great!"):
        await escalate(text)
    assert await listed(world, desk) == questions

    world.advance(minutes=1)
    await world.services.articles.edit(
        desk.owner, desk.agent.id, added["Lamp repairs"].id, None, "We repair all lamps."
    )
    await world.services.indexing.catch_up()
    assert await listed(world, desk) == questions[1:]


async def test_a_source_says_when_it_has_changed_since(world):
    desk = await world.desk()
    added = await stock(world, desk)
    await world.receive(desk, text=MONEY_BACK, subject="Hello")
    await world.run_jobs()
    (reply,) = await world.all(Reply)
    world.advance(minutes=1)
    await stock(world, desk)
    await world.services.articles.edit(desk.owner, desk.agent.id, added["Returns"].id, None, "No returns.")
    given = await sources_of(world.core, desk.owner.owner_id, desk.agent.id, reply.id)
    assert len(given) > 1
    assert [each.title for each in given if each.changed] == ["Returns"]


async def test_a_file_of_the_same_name_with_another_title_destroys_nothing(world):
    desk, articles = await world.desk(), world.services.articles
    at = (desk.owner, desk.agent.id)
    await articles.add_file(*at, "info.md", b"# Lamp care\nDust it.")
    second = await articles.add_file(*at, "info.md", b"# Wholesale\nFrom ten.")
    assert (second.added, "Lamp care" in second.notes[0]) == (1, True)
    with refused("resource_conflict", "Wholesale"):
        await articles.add_file(*at, "info.md", b"# Wholesale\nFrom five.", ask=True)
    assert (await articles.add_file(*at, "info.md", b"# Wholesale\nFrom two.")).updated == 1
    assert {each.text for each in await world.all(Article)} == {"Dust it.", "From two."}


async def test_a_file_is_the_same_from_page_and_command_line_and_a_shared_title_is_told(world):
    desk, articles = await world.desk(), world.services.articles
    at, text = (desk.owner, desk.agent.id), b"# Returns\nWithin 30 days."
    first = await articles.add_file(*at, "kb/returns.md", text)
    for name in ("/shop/kb/returns.md", "returns.md", "kb/returns.md"):
        again = await articles.add_file(*at, name, text, ask=True)
        assert (again.ids, again.unchanged, again.notes) == (first.ids, 1, ())
    renamed = await articles.add_file(*at, "/shop/kb/returns.md", b"# Refunds\nWithin 30 days.")
    assert (renamed.ids, renamed.notes) == (first.ids, ("Replaced: “Returns” (/shop/kb/returns.md).",))

    other = await articles.add_file(*at, "/old/kb/returns.md", b"# Refunds\nWithin 14 days.")
    typed = await articles.add_text(*at, Content("refunds", "Never."))
    assert all("same title: “Refunds”" in each.notes[0] for each in (other, typed))
    with refused("resource_conflict", "Several files"):
        await articles.delete_file(*at, "returns.md")
    assert await articles.delete_file(*at, "old/kb/returns.md") == 1
    assert {each.text for each in await world.all(Article)} == {"Within 30 days.", "Never."}
