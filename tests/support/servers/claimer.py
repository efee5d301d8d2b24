"""A polling agent as a process of its own: `python claimer.py URL KEY [MAILS]`.

It answers each thread that it claims. After MAILS answers it holds one more claim, says so, and hangs.
"""

import json
import sys
import time
from itertools import count
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

url, key, *limit = sys.argv[1:]
opener = build_opener(ProxyHandler({}))


def act(token, name, **arguments):
    headers = {"Authorization": f"Bearer {token}"}
    request = Request(f"{url}/api/actions/arinova.email.{name}", json.dumps(arguments).encode(), headers)
    return json.load(opener.open(request))


for answered in count():
    while not (claim := act(key, "claim", waitSeconds=20, leaseSeconds=4))["token"]:
        pass
    if limit and answered == int(limit[0]):
        print(claim["inboundId"], flush=True)
        time.sleep(600)
    try:
        act(claim["token"], "reply", inboundId=claim["inboundId"], text=f"Answered in run {claim['runId']}.")
    except HTTPError as error:
        if error.code != 401:  # on a slow machine, its lease may have run out
            raise
