"""How well and how fast a mail finds its article. PUBLIC_KNOWLEDGE names a folder with the data."""

import json
import os
import random
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from mailward.entrypoints.settings.environment import Settings
from tests.benchmarks.rig import PeakMemory, caller_of, mailward, note, print_table, seconds
from tests.support.mails import compose
from tests.support.servers.dns import DnsServer

LARGE = 5_000
TIMED_MAILS = 200
_FUSION_CONSTANT = 60


def report():
    if not (folder := os.environ.get("PUBLIC_KNOWLEDGE")):
        return note("PUBLIC_KNOWLEDGE names no folder, so knowledge is not measured")
    articles, mails = (
        [json.loads(line) for line in Path(folder, name).read_bytes().splitlines()]
        for name in ("articles.jsonl", "mails.jsonl")
    )
    with (
        TemporaryDirectory(prefix="mailward-bench-") as scratch,
        DnsServer() as dns,
        mailward(Path(scratch, "mailward"), dns_server=dns.address) as product,
    ):
        desk = product.desk("mcp", api=product.operator)
        caller = caller_of(product, desk.api)
        note("finding each mail's article")
        names = dict(zip(_add(caller, desk, articles), (each["id"] for each in articles), strict=True))
        paths = [_path_of(product, desk, mail) for mail in mails]
        ours = [[names[item["articleId"]] for item in caller.json(path)["items"]] for path in paths]
        rankings = {**_usual_methods(articles, mails), "Mailward": ours}
        rows = [
            [name, *(_share(ranked, mails, first) for first in (1, 3))] for name, ranked in rankings.items()
        ]
        title = f"The right one of {len(articles):,} articles, for {len(mails):,} mails"
        print_table(title, ["Method", "First", "Among the first three"], rows)
        rows = _large(product, caller_of(product, desk.api), desk, articles, paths[:TIMED_MAILS])
    return print_table(f"With {LARGE:,} articles", ["What", "Result"], rows)


def _add(caller, desk, articles):
    path = f"{desk.path}/knowledge"
    ids = [caller.json(path, {"title": each["title"], "text": each["text"]})["id"] for each in articles]
    while (status := caller.json(f"{path}/status"))["indexing"]:
        time.sleep(1)
    assert not status["wordsOnly"], status
    return ids


def _path_of(product, desk, mail):
    product.send_raw(compose(desk.address, subject=mail["subject"], text=mail["text"]), desk.address)
    return f"{desk.path}/emails/{desk.mails(limit=1)[0]['id']}/knowledge"


def _share(rankings, mails, first):
    right = [
        bool({*ranked[:first]} & {*mail["articles"]}) for ranked, mail in zip(rankings, mails, strict=True)
    ]
    return f"{statistics.mean(right):.1%}"


def _usual_methods(articles, mails):
    """Each takes the whole mail as its query, and the whole article as its document."""
    import bm25s
    import numpy as np

    from mailward.adapters.knowledge.embedder import Embedder

    documents = [f"{each['title']}\n{each['text']}" for each in articles]
    queries = [f"{each['subject']}\n{each['text']}" for each in mails]
    words, embedder = bm25s.BM25(), Embedder(Settings().embedding_model)
    words.index(bm25s.tokenize(documents, show_progress=False), show_progress=False)
    tokens = bm25s.tokenize(queries, return_ids=False, show_progress=False)
    by_words = np.array([words.get_scores(each) for each in tokens])
    by_meaning = embedder.embed(queries) @ embedder.embed(documents).T
    fused = sum(1 / (_FUSION_CONSTANT + 1 + (-each).argsort().argsort()) for each in (by_words, by_meaning))
    methods = {"BM25": by_words, "One embedding": by_meaning, "Both, by reciprocal rank fusion": fused}
    return {
        name: [[articles[at]["id"] for at in row[:3]] for row in (-scores).argsort()]
        for name, scores in methods.items()
    }


def _large(product, caller, desk, articles, paths):
    """The rest are as long as the real ones, and made of their paragraphs."""
    note(f"indexing {LARGE:,} articles")
    rng, server = random.Random(1), psutil.Process(product.process.pid)
    paragraphs = [part for each in articles for part in each["text"].split("\n\n")]
    more = [
        {
            "title": f"{like['title']} ({number})",
            "text": "\n\n".join(rng.choices(paragraphs, k=len(like["text"].split("\n\n")))),
        }
        for number, like in enumerate(rng.choices(articles, k=LARGE - len(articles)))
    ]

    def processor_seconds(action):
        before = sum(server.cpu_times()[:2])
        action()
        return sum(server.cpu_times()[:2]) - before

    times = []
    with PeakMemory(server.pid) as memory:
        indexing = processor_seconds(lambda: _add(caller, desk, more))
        first = processor_seconds(lambda: caller.fetch(paths[0]))
        used = processor_seconds(
            lambda: times.extend(seconds(lambda p=path: caller.fetch(p)) for path in paths)
        )
    return [
        ["Adding and indexing them, processor time", f"{indexing:.0f} s"],
        ["The first search, which loads the index, processor time", f"{first:.1f} s"],
        ["A mail's passages over HTTP, median", f"{statistics.median(times) * 1e3:.0f} ms"],
        ["The same, 95th percentile", f"{statistics.quantiles(times, n=20)[-1] * 1e3:.0f} ms"],
        ["The same, the server's mean processor time", f"{used / len(paths) * 1e3:.0f} ms"],
        ["The server's peak memory", f"{memory.megabytes:.0f} MB"],
    ]
