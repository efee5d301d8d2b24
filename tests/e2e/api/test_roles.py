"""Every route says who may call it."""

from mailward.domain.accounts.identities import AgentCaller
from mailward.entrypoints.http.access import ROLES
from mailward.entrypoints.server.app import API
from mailward.entrypoints.web import sessions

# They need no token, or look at it themselves.
WITHOUT_CALLER = {"/healthz", "/readyz", "/metrics", "/signout"}


def test_every_route_declares_its_role():
    """A handler's `caller` is a Reviewer, an Admin, an AccountOwner, an Operator or an AgentCaller."""
    routes = [route for group in (*API, sessions.route) for route in group.all]

    undeclared = {route.path for route in routes if route.types.get("caller") not in (*ROLES, AgentCaller)}

    assert undeclared == WITHOUT_CALLER
