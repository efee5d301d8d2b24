"""A polling agent. Set AGENT_KEY, and AGENT_URL if Mailward is not on this machine."""

import os
import time

import httpx2


def write(system, context):
    """Ask your model here. `system` has the owner's instructions, and `context` the thread."""
    if "refund" in context.lower():
        return None
    return "Thank you for writing. Orders ship within two days."


def answer_next(url, key, wait=0):
    """Works on the oldest waiting thread. False if there is none."""
    with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60) as mailward:

        def act(name, **arguments):
            return (
                mailward.post(f"/api/actions/arinova.email.{name}", json=arguments).raise_for_status().json()
            )

        claim = act("claim", waitSeconds=wait)
        if claim["token"] is None:
            return False
        mailward.headers["Authorization"] = f"Bearer {claim['token']}"
        text = write(claim["system"], claim["context"])
        if claim["messageId"]:  # the owner asked, so the answer is a private note
            mailward.post("/api/run/finish", json={"note": text or ""})
            return True
        if text:
            act("reply", inboundId=claim["inboundId"], text=text)
        else:
            act("escalate", inboundId=claim["inboundId"], reason="A person decides on refunds.")
        mailward.post("/api/run/finish", json={})
        return True


if __name__ == "__main__":
    while True:
        try:
            answer_next(
                os.environ.get("AGENT_URL", "http://127.0.0.1:8025"), os.environ["AGENT_KEY"], wait=25
            )
        except httpx2.HTTPError as error:
            print(error)  # a claimed thread comes back when its lease ends
            time.sleep(5)
