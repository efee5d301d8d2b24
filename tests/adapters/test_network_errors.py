"""Each failure is a real one, from a socket of this module's own."""

import asyncio
import ssl

import aiohttp
import pytest
import trustme

from mailward.adapters.network_errors import why_unanswered


def untrusted():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.mark.parametrize(
    ("scheme", "tls", "answer", "why"),
    [
        ("http", None, None, "connection refused"),
        ("http", None, b"", "the connection broke"),
        ("http", None, b"220 ready\r\n\r\n", "its answer is not HTTP"),
        ("https", None, b"HTTP/1.1 400 Bad Request\r\n\r\n", "no secure connection could be made"),
        ("https", untrusted, b"", "its certificate is not trusted"),
    ],
)
async def test_a_failed_request_is_told_in_words(scheme, tls, answer, why):
    async def serve(reader, writer):
        await reader.read(1_000)
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", ssl=tls and tls()) as server:
        url = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}/secret"
        if answer is None:
            server.close()
        async with aiohttp.ClientSession() as session:
            with pytest.raises(aiohttp.ClientError) as failed:
                await session.post(url)

    assert why_unanswered(failed.value) == why
