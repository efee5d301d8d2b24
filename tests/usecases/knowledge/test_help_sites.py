from ipaddress import ip_network

import pytest

from mailward.domain.knowledge.articles import Article, Library
from mailward.domain.knowledge.sites import SiteState
from tests.support.knowledge import help_site, page
from tests.support.world import World


@pytest.fixture(params=["memory", "postgres"])
async def world(request):
    url = request.getfixturevalue("database_url") if request.param == "postgres" else None
    async with World(url).open(allowed_networks=(ip_network("127.0.0.1"),)) as opened:
        yield opened


async def read(world, site, **later):
    world.advance(**later)
    await world.services.sites.read_next()
    return await world.fresh(site), {each.title: each for each in await world.all(Article)}


async def test_a_site_is_read_as_robots_allows_and_follows_its_pages_from_day_to_day(world):
    links = (
        "a",
        "b#top",
        "b?from=menu",
        "old",
        "c",
        "staff/pay",
        "/shop",
        "logo.png",
        "mailto:a@example.com",
        "draft",
    )
    pages = {
        "/robots.txt": "User-agent: *\nDisallow: /help/staff/*",
        "/help": (301, "/help/"),
        "/help/": page("Help", "Welcome", *links),
        "/help/a": page("A", "First", "deep"),
        "/help/deep": page("Deep"),
        "/help/b": page("B"),
        "/help/c": page("C"),
        "/help/old": (302, "/help/new"),
        "/help/new": page("New"),
        "/help/draft": '<meta name="ROBOTS" content="noindex">' + page("Draft"),
        "/help/staff/pay": page("Pay"),
        "/shop": page("Shop"),
    }
    desk = await world.desk()
    async with help_site(pages) as (url, asked):
        site = await world.services.sites.add(desk.owner, desk.agent.id, f"{url}/help")
        site, articles = await read(world, site)
        assert (site.state, site.detail) == (SiteState.READ, None)
        assert sorted(each.title for each in await world.all(Article)) == [
            "A",
            "B",
            "C",
            "Deep",
            "Help",
            "New",
        ]
        assert not {"/help/staff/pay", "/shop", "/help/logo.png"} & set(asked)

        await world.services.articles.delete(desk.owner, desk.agent.id, articles["C"].id)
        await world.services.articles.edit(desk.owner, desk.agent.id, articles["New"].id, None, "Mine.")
        pages |= {"/help/a": 503, "/help/b": 404, "/help/deep": page("Deep", "Changed")}
        assert "B" in (await read(world, site, hours=23))[1]
        site, articles = await read(world, site, hours=1)
        texts = {title: each.text for title, each in articles.items()}
        assert texts == {"Help": "Welcome.", "A": "First.", "Deep": "Changed.", "New": "Mine."}
        assert "HTTP 503" in site.detail

        pages["/robots.txt"] = 500
        site, articles = await read(world, site, days=1)
        assert (site.state, len(articles)) == (SiteState.FAILED, 4)
        pages["/robots.txt"] = 404
        assert (await read(world, site, hours=1))[0].state is SiteState.READ

    await world.services.sites.delete(desk.owner, desk.agent.id, site.id)
    assert (await world.all(Article), (await world.all(Library))[0].articles) == ([], 0)


async def test_a_sitemap_names_all_that_is_read(world):
    def sitemap(root, entry, *paths):
        entries = "".join(f"<{entry}><loc> ORIGIN{path} </loc></{entry}>" for path in paths)
        return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'

    pages = {
        "/sitemap.xml": sitemap("sitemapindex", "sitemap", "/maps/help.xml"),
        "/maps/help.xml": sitemap("urlset", "url", "/a", "/b"),
        "/a": page("A", "", "/unlisted"),
        "/b": page("B"),
        "/unlisted": page("Unlisted"),
    }
    desk = await world.desk()
    async with help_site(pages) as (url, _):
        site = await world.services.sites.add(desk.owner, desk.agent.id, f"{url}/sitemap.xml")
        assert set((await read(world, site))[1]) == {"A", "B"}
        pages["/maps/help.xml"] = sitemap("urlset", "url", "/a")
        assert (await world.services.sites.add(desk.owner, desk.agent.id, f"{url}/sitemap.xml")).id == site.id
        assert set((await read(world, site))[1]) == {"A"}


async def test_a_site_counts_its_different_pages_and_tells_of_dead_links_and_shared_titles(world):
    home = page("Help", "Welcome", "/a", "/a?from=menu", "/b", "/index.html", "/gone")
    desk = await world.desk()
    await world.services.articles.add_file(desk.owner, desk.agent.id, "a.txt", b"Mine.")
    async with help_site({"/": home, "/index.html": home, "/a": page("A"), "/b": page("B")}) as (url, _):
        site, _ = await read(world, await world.services.sites.add(desk.owner, desk.agent.id, url))
    assert site.pages_read == 3
    assert f"Dead links: 1, such as {url}/gone. It answered HTTP 404." in site.detail
    assert "same title: “a” (a.txt)" in site.detail
