"""Every failure leaves in the same shape."""

import logging

from aiohttp import web
from aiohttp.typedefs import Handler

from mailward.domain.errors import Code, Refusal
from mailward.domain.shared.wire import to_wire
from mailward.entrypoints.http.routing import json_response
from mailward.entrypoints.views.refusals import Failure, Problem, failure

log = logging.getLogger(__name__)

STATUS = {
    Code.INVALID: 400,
    Code.NOT_CONFIGURED: 400,
    Code.UNAUTHORIZED: 401,
    Code.INSUFFICIENT_CREDIT: 402,
    Code.PAID_POINTS_REQUIRED: 402,
    Code.BUDGET_EXCEEDED: 402,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
    Code.CONFLICT: 409,
    Code.TOO_LARGE: 413,
    Code.RATE_LIMITED: 429,
    Code.UNAVAILABLE: 503,
}


@web.middleware
async def as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        response = json_response(to_wire(failure(refusal)), STATUS[refusal.code])
        if seconds := refusal.details.get("retry_after_seconds"):
            response.headers["Retry-After"] = str(seconds)
        if refusal.code is Code.UNAUTHORIZED:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    except web.HTTPError as error:
        code = next((code for code, status in STATUS.items() if status == error.status), Code.INVALID)
        response = json_response(to_wire(failure(Refusal(code, f"{error.reason}."))), error.status)
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
        return response
    except web.HTTPException:
        raise
    except Exception:
        log.exception("a request failed")
        problem = Problem("internal_error", "Something went wrong on our side. It has been logged.", {})
        return json_response(to_wire(Failure(problem)), 500)
