"""A loopback DNS server whose records a test sets. Other names get the benchmark stub's answers."""

import socketserver

import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rdatatype
import dns.rrset
import pytest
from dns.rdtypes.ANY.TXT import TXT

from tests.benchmarks import dnsstub
from tests.support.threaded import InThread


class DnsServer(InThread):
    """Use as a context manager, and give `address` to a Resolver or to MAILWARD_DNS_SERVER."""

    def __init__(self, *, fallback=True):
        self.fallback = fallback
        self.reset()
        owner = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                query, sock = self.request
                if response := owner._answer(query):
                    sock.sendto(response, self.client_address)

        self._server = socketserver.UDPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def reset(self):
        self.records = {}
        # Names, or "*" for all, that get SERVFAIL (or no answer at all) in place of a missing record.
        self.failing, self.silent = set(), set()
        self.queries = []
        self.ttl = 300

    def set(self, name, kind, *values):
        """TXT values are plain text; others are as in a zone file. No values means no such record."""
        self.records[name.lower(), kind] = [_record(kind, value) for value in values]

    def _answer(self, wire):
        query = dns.message.from_wire(wire)
        question = query.question[0]
        owner, kind = question.name, dns.rdatatype.to_text(question.rdtype)
        name = _text(owner)
        self.queries.append((name, kind))
        response = dns.message.make_response(query)
        response.flags |= dns.flags.RA
        seen = set()
        while (name, "CNAME") in self.records and name not in seen:
            seen.add(name)
            alias = self.records[name, "CNAME"][0]
            response.answer.append(dns.rrset.from_rdata(owner, self.ttl, alias))
            owner, name = alias.target, _text(alias.target)
        if (name, kind) in self.records:
            if found := self.records[name, kind]:
                response.answer.append(dns.rrset.from_rdata_list(owner, self.ttl, found))
        elif {name, "*"} & self.silent:
            return None
        elif {name, "*"} & self.failing:
            response.set_rcode(dns.rcode.SERVFAIL)
        elif self.fallback:
            return dnsstub.answer(wire)
        elif all(name != known for known, _ in self.records):
            response.set_rcode(dns.rcode.NXDOMAIN)
        return response.to_wire(max_size=65_000, want_shuffle=False)


def _text(name):
    return b".".join(name.labels[:-1]).decode("latin-1").lower()


def _record(kind, value):
    if kind != "TXT":
        return dns.rdata.from_text("IN", kind, value, origin=dns.name.root, relativize=False)
    data = value.encode()
    return TXT("IN", "TXT", [data[at : at + 255] for at in range(0, len(data) or 1, 255)])


@pytest.fixture(scope="module")
def dns_server():
    with DnsServer(fallback=False) as server:
        yield server


@pytest.fixture
def zone(dns_server):
    """An empty zone."""
    dns_server.reset()
    return dns_server
