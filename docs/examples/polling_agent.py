"""A polling agent. Set AGENT_KEY, and AGENT_URL if Mailward is not on this machine."""

import os
import re
import time

import httpx2


def decide(claim):
    """Ask your model here, with claim["system"] and claim["context"]. Gives an action and its words."""
    if claim["messageId"]:  # the owner wrote, and may want a mail to the sender or only an answer
        said = re.findall(r"<owner_message.*?>(.*?)</owner_message>", claim["context"], re.S)[-1]
        if wish := re.search(r"write to \w+ that (.+)", said, re.I):
            return "reply", f"Please note that {wish[1]}"
        return "no_reply", "Noted. I have not written to the sender."
    if "refund" in claim["context"].lower():
        return "escalate", "A person decides on refunds."
    return "reply", "Thank you for writing. Orders ship within two days."


def answer_next(url, key, wait=0):
    """Works on the oldest waiting thread. False if there is none."""
    with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60) as mailward:

        def act(name, **arguments):
            return mailward.post(f"/api/actions/arinova.email.{name}", json=arguments)

        claim = act("claim", waitSeconds=wait).raise_for_status().json()
        if claim["token"] is None:
            return False
        mailward.headers["Authorization"] = f"Bearer {claim['token']}"
        action, words = decide(claim)
        result = act(
            action, inboundId=claim["inboundId"], **{"text" if action == "reply" else "reason": words}
        )
        if result.is_server_error:
            result.raise_for_status()
        # Finish after a refusal too. A 401 only means that the claim is over already, as after a pause.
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
