"""A small shop's articles, and a help site on loopback."""

from contextlib import asynccontextmanager

from aiohttp import web

from mailward.domain.knowledge.articles import Content

SHOP = {
    "Returns": "Unworn items can be sent back within 30 days of delivery, and we refund the full price.",
    "Delivery times": "Parcels leave our warehouse within two working days, and arrive in three to five.",
    "Paying": "We accept Visa, Mastercard and bank transfer. We do not take cash or cheques.",
    "Forgotten password": "Choose Reset on the sign-in page, and we mail you a link to set a new one.",
    "Caring for wool": "Wash by hand in cold water, and dry flat. Never use a tumble dryer.",
    "Opening hours": "Our store is open from Monday to Saturday, nine to six.",
}
MONEY_BACK = "I would like to return the jumper and get my money back."


def letter(question):
    return f"Good morning,\n\nSorry to trouble you. {question}\n\nThank you in advance,\nA customer"


async def stock(world, desk, articles=SHOP):
    added = {
        title: (
            await world.services.articles.add_text(desk.owner, desk.agent.id, Content(title, text))
        ).article
        for title, text in articles.items()
    }
    await world.services.indexing.catch_up()
    return added


async def found(world, desk, query):
    findings = await world.services.retrieval.for_query(desk.owner.owner_id, desk.agent.id, query)
    return [each.title for each in findings.passages]


def page(title, text="", *links):
    menu = "".join(f'<a href="{link}">More</a>' for link in links)
    return f"<title>Shop</title><nav>{menu}</nav><main><h1>{title}</h1><p>{text or title}.</p></main>"


@asynccontextmanager
async def help_site(pages):
    """A path has a text, a status, or a status and a location. Gives the URL and the paths asked for."""
    asked = []

    async def answer(request):
        asked.append(request.path_qs)
        match pages.get(request.path, 404):
            case int(status):
                return web.Response(status=status)
            case (status, location):
                return web.Response(status=status, headers={"Location": location})
            case text:
                kind = {"xml": "application/xml", "txt": "text/plain"}.get(request.path[-3:], "text/html")
                return web.Response(text=text.replace("ORIGIN", url), content_type=kind)

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield url, asked
    finally:
        await runner.cleanup()
