"""A damage claim's photo and a scanned form reach each kind of agent through the served product."""

import json
import re
from base64 import b64decode
from io import BytesIO
from zipfile import ZipFile

import pytest

from tests.support.pictures import HEIC, black_png, check_shown, photo, scan
from tests.support.product import Api, Product, wait_for
from tests.support.servers.model_server import Answer
from tests.support.servers.outside import Endpoint, mcp_client
from tests.support.world import selected_id

GET = "arinova_email_get_inbound"
FILES = [("IMG_0412.HEIC", "application/octet-stream", HEIC), ("form.pdf", "application/pdf", scan(2))]


def images_in(body):
    return [b64decode(data) for data in re.findall(r"/9j/[\w+/=]+", json.dumps(body))]


def reads_both_files_and_replies(body):
    first, *later = [each for each in body.get("input") or body["messages"] if each.get("role") != "system"]
    about = {"inboundId": selected_id(json.dumps(first))}
    if not later:
        return Answer(tool_calls=[(GET, about | {"attachmentId": n}) for n in "12"], thinking="Look first.")
    return Answer(tool_calls=[("arinova_email_reply", about | {"text": f"Saw {len(images_in(body))}."})])


def answer_to(served, desk, relay):
    served.send(desk, text="It came broken.", files=FILES)
    (sent,) = wait_for(lambda: [mail for mail in relay.received if mail.sender == desk.address], 60)
    return sent.message.get_body(("plain",)).get_content().strip()


def test_the_hosted_agent_sees_them(product):
    product.model.respond = reads_both_files_and_replies
    assert answer_to(product, product.desk(), product.relay) == "Saw 3."
    sizes = [check_shown(image) for image in images_in(product.model.requests[-1].body)]
    assert sizes == [(200, 400), (784, 1_568), (784, 1_568)]


def test_a_run_keeps_its_reasoning_and_pictures_through_a_restart(product, tmp_path, new_database):
    """The stand-in refuses a Responses request that lacks the reasoning item."""

    def busy_once_it_has_looked(body):
        return Answer(status=503) if images_in(body) else reads_both_files_and_replies(body)

    product.model.respond = busy_once_it_has_looked
    ports = {"http_port", "smtp_port"}
    settings = {name: value for name, value in product.settings.items() if name not in ports}
    settings |= {"model": "openai-responses:test", "database_url": new_database()}
    with Product(tmp_path / "data", **settings) as served:
        desk = served.desk()
        mail = served.send(desk, files=FILES)
        wait_for(lambda: desk.mail(mail["id"])["reason"] == "model_down", 60)
    before, product.model.respond = product.model.requests[-1].body, reads_both_files_and_replies
    with served:
        wait_for(lambda: desk.mail(mail["id"])["replies"], 60)

    body = product.model.requests[-1].body
    assert (len(images_in(body)), body["input"][1]["type"]) == (3, "reasoning")
    assert body == before


def test_a_model_that_takes_no_images_is_told_of_them_and_still_answers(product):
    refusal = Answer("Invalid content type in messages[5].", status=400)
    product.model.respond = lambda body: refusal if images_in(body) else reads_both_files_and_replies(body)
    assert answer_to(product, product.desk(), product.relay) == "Saw 0."
    assert (
        "2 of this attachment's images cannot be shown"
        in product.model.requests[-1].body["messages"][-1]["content"]
    )


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_mcp_agent_gets_image_content(product, mode):
    with ZipFile(zipped := BytesIO(), "w") as archive:
        archive.writestr("crack.png", photo("PNG"))
    desk = product.desk("mcp")
    files = [*FILES, ("photos.zip", "application/zip", zipped.getvalue())]
    mail = desk.mail(product.send(desk, files=files)["id"])
    ids = {each["name"].rpartition("/")[2]: each["id"] for each in mail["attachments"]}
    async with mcp_client(product.url, desk.key().token, mode) as client:
        for name, count in (("IMG_0412.HEIC", 1), ("form.pdf", 2), ("crack.png", 1)):
            result = await client.call_tool(GET, {"inboundId": mail["id"], "attachmentId": ids[name]})
            text, *images = result.content
            assert len(json.loads(text.text)["images"]) == count
            assert [image.mime_type for image in images] == ["image/jpeg"] * count
            assert all(check_shown(b64decode(image.data)) for image in images)


def test_a_webhook_agent_fetches_them_within_its_thread_only(product):
    with Endpoint() as endpoint:
        desk = product.desk("webhook", agent={"webhookUrl": endpoint.url})
        secret = desk.api.ok("GET", f"/api/agents/{desk.agent_id}")["webhookSecret"]
        mine = product.send(desk, files=FILES)
        product.send(desk, "other@example.com", files=FILES)
        wait_for(lambda: len(endpoint.requests) == 2)
    tokens = {each["inboundId"]: Api(product.url, each["token"]) for each in endpoint.verified(secret)}
    agent = tokens.pop(mine["id"])
    (other,) = tokens.values()

    result = agent.ok("POST", f"/api/actions/{GET}", {"inboundId": mine["id"], "attachmentId": "2"})
    assert [image["page"] for image in result["images"]] == [1, 2]
    url = result["images"][1]["url"]
    assert check_shown(agent.get(url).content) == (784, 1_568)
    assert [api.get(url).status_code for api in (other, product.desk("mcp").key())] == [404, 404]
    assert agent.get(url.replace("page=2", "page=3")).status_code == 409


def test_an_image_past_the_limit_says_how_large_it_is(product):
    desk = product.desk("mcp")
    mail = product.send(desk, files=[("huge.png", "image/png", black_png(120_000, 1_000)[:200])])
    refused = desk.key().post(f"/api/actions/{GET}", json={"inboundId": mail["id"], "attachmentId": "1"})
    assert (refused.status_code, "over 110 megapixels" in refused.text) == (409, True)
