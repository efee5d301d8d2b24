import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.adapters.providers.registry import make_sources, make_transport, spf_include
from mailward.adapters.providers.urls import ProviderUrl
from mailward.domain.errors import Code, Refusal

TOPIC = "arn:aws:sns:eu-west-1:123456789012:mail"


def transport(url):
    return make_transport(url, maildir=Path("never-made"), domain="example.com", signer=None)


def source(url):
    return make_sources([url])


@pytest.mark.parametrize(
    ("url", "name"),
    [
        (None, "maildir"),
        (" ", "maildir"),
        (" SMTP://Relay.Example.com:2525/\r\n", "smtp"),
        ("smtps://me@example.com:app pass word@[::1]", "smtp"),
        ("resend://re_1", "resend"),
        ("postmark://a-b?stream=replies", "postmark"),
        ("mailgun://key-1?Region=EU&domain=mg.example.com", "mailgun"),
        ("ses://AKIA1:a/b+c@EU-WEST-1?configuration_set=events", "ses"),
        ("sendgrid://SG.a_b.c-d", "sendgrid"),
    ],
)
def test_one_url_picks_the_transport_without_touching_anything(url, name):
    made = transport(url)
    assert (made.name, made.delivers, made.deduplicates) == (name, name != "maildir", name == "resend")
    assert not Path("never-made").exists()


@pytest.mark.parametrize("password", ["a/b+c=", "p@ss:word", "why?", "a#b&c", "100%", "four word app pass"])
def test_a_password_works_as_pasted(password):
    url = ProviderUrl.parse(f"imaps://me@example.com:{password}@host:993?inbox=a+b@example.com", "SETTING")
    server = url.server()
    assert (server.user, server.password, server.host, server.port) == (
        "me@example.com",
        password,
        "host",
        993,
    )
    assert url.options == {"inbox": "a+b@example.com"}


@given(st.text(min_size=1).filter(str.isprintable))
def test_any_password_works_when_escaped(password):
    url = ProviderUrl.parse(f"smtps://me:{quote(password, safe='')}@host", "SETTING")
    assert url.server().password == password


@pytest.mark.parametrize(
    ("make", "url", "cause"),
    [
        (transport, "HUSH", "expected a URL"),
        (transport, "pigeon://HUSH", "Use one of: mailgun, postmark"),
        (transport, "resend://", "needs an API key"),
        (transport, "resend://Bearer HUSH", "no spaces"),
        (transport, "resend://HUSH%0A1", "control character"),
        (transport, "resend://HUSH?api=http://example.com", "https://"),
        (transport, "resend://HUSH?timeout=60", "at most 25"),
        (transport, "resend://HUSH?timeout=nan", "number of seconds"),
        (transport, "mailgun://HUSH?region=mars", "us or eu"),
        (transport, "mailgun://HUSH?region=us&region=eu", "twice"),
        (transport, "ses://AKIA1:HUSH", "@REGION"),
        (transport, "ses://HUSH@eu-west-1", "secret access key"),
        (transport, "smtp://me:HUSH", "HOST:PORT"),
        (transport, "smtp://me:x?HUSH=1@host", "%3F"),
        (transport, "smtp://host:70000", "HOST:PORT"),
        (transport, "smtp://HUSH@host", "USER:PASSWORD@, or USER@ with"),
        (transport, "smtp://:HUSH@host", "both USER and PASSWORD"),
        (transport, "smtp://host?token=HUSH", "USER@ for OAuth"),
        (transport, "smtp://me:HUSH@host?starttls=off", "only over TLS"),
        (source, "resend://HUSH", "secret="),
        (source, "resend://HUSH?secret=whsec_", "secret="),
        (source, "postmark://HUSH", "USER:PASSWORD"),
        (source, "postmark://HUSH:", "USER:PASSWORD"),
        (source, "mailgun://", "signing key"),
        (source, "mailgun://HUSH?name=a/b", "name="),
        (source, "sendgrid://SG.HUSH", "not an API key"),
        (source, "ses://AKIA1:HUSH@eu-west-1", "topic="),
        (source, f"ses://AKIA1:HUSH@us-east-1?topic={TOPIC}", "same region"),
        (source, "imaps://me:HUSH@host", "inbox="),
        (source, "imaps://me@host?inbox=a@example.com", "USER:PASSWORD"),
        (source, "imaps://me:HUSH@host?inbox=a@example.com&token=HUSH", "not both"),
        (source, "imaps://me@host?inbox=a@example.com&token_url=http://example.com", "https://"),
        (source, "imap://me:HUSH@host?inbox=a@example.com&starttls=off", "only over TLS"),
    ],
)
def test_a_bad_url_gives_one_line_with_the_cause_and_no_secret(make, url, cause):
    with pytest.raises(Refusal) as refused:
        make(url)
    message = refused.value.message
    assert refused.value.code is Code.NOT_CONFIGURED
    assert message.startswith("MAILWARD_TRANSPORT" if make is transport else "MAILWARD_SOURCES")
    assert cause in message
    assert "hush" not in message.lower()
    assert "\n" not in message


@given(
    st.sampled_from(["smtp", "imaps", "resend", "postmark", "mailgun", "ses", "sendgrid"]),
    st.lists(st.sampled_from([*"@:?&=/%[]é ", "a", "?api=", "https://", "?secret=", "?inbox=", "eu-west-1"])),
)
def test_no_url_ends_in_anything_but_a_refusal(scheme, pieces):
    for make in (transport, source):
        try:
            assert make(f"{scheme}://{''.join(pieces)}")
        except Refusal as refusal:
            assert refusal.code is Code.NOT_CONFIGURED


def test_several_sources_can_be_on_if_their_names_differ():
    urls = ["mailgun://old", "mailgun://new?name=mailgun-new", f"ses://eu-west-1?topic={TOPIC}", ""]
    assert [made.name for made in make_sources(urls)] == ["mailgun", "mailgun-new", "ses"]
    with pytest.raises(Refusal, match="two sources are called mailgun"):
        make_sources(["mailgun://old", "mailgun://new"])


def test_the_spf_include_is_named_only_where_the_domain_needs_one():
    assert spf_include("mailgun://key") == "mailgun.org"
    assert spf_include("smtps://me:password@smtp.gmail.com") == "_spf.google.com"
    assert {spf_include(url) for url in (None, "postmark://key", "smtp://127.0.0.1")} == {None}


def test_a_provider_is_imported_only_when_it_is_used():
    script = (
        "import sys; from mailward.adapters.providers.registry import make_sources;"
        "make_sources(['mailgun://key']); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "mailward.adapters.providers.services.mailgun" in loaded
    assert not loaded & {"mailward.adapters.providers.services.ses", "imapclient", "aiosmtplib", "dkim"}


def test_another_package_adds_a_scheme_through_entry_points(tmp_path, monkeypatch):
    (tmp_path / "pigeon_post.py").write_text(
        "class Pigeon:\n"
        "    delivers = deduplicates = send = check = close = receive = True\n"
        "    def __init__(self, url, origin=None):\n"
        "        self.name = url.key('a loft') + (origin.domain if origin else '')\n"
    )
    distribution = tmp_path / "pigeon_post-1.0.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: pigeon-post\nVersion: 1.0\n")
    (distribution / "entry_points.txt").write_text(
        "[mailward.transports]\npigeon = pigeon_post:Pigeon\nlame = pigeon_post:Missing\n"
        "[mailward.sources]\npigeon = pigeon_post:Pigeon\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert transport("pigeon://loft.").name == "loft.example.com"
    assert source("pigeon://loft")[0].name == "loft"
    with pytest.raises(Refusal, match="does not load"):
        transport("lame://loft")
    pigeon = sys.modules["pigeon_post"].Pigeon
    del pigeon.close, pigeon.deduplicates
    with pytest.raises(Refusal, match="Transport needs: deduplicates, close"):
        transport("pigeon://loft")
    with pytest.raises(Refusal, match="WebhookSource needs: close"):
        source("pigeon://loft")
    del pigeon.receive
    with pytest.raises(Refusal, match="neither receive nor run"):
        source("pigeon://loft")
