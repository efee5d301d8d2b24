"""A webhook agent. Set WEBHOOK_SECRET, MODEL and OPENAI_API_KEY, and OPENAI_BASE_URL for a local server."""

import base64
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
from openai import OpenAI
from standardwebhooks import Webhook


def work(wakeup):
    with httpx2.Client(base_url=wakeup["apiUrl"], timeout=60) as mailward:
        mailward.headers["Authorization"] = f"Bearer {wakeup['token']}"
        run = mailward.get("/api/run").raise_for_status().json()
        tools = [{"type": "function", "strict": False, **tool} for tool in run["tools"]]
        talk = [{"role": "system", "content": run["system"]}, {"role": "user", "content": run["context"]}]
        settled = False
        for _ in range(10):
            answer = OpenAI().responses.create(
                model=os.environ["MODEL"], input=talk, tools=tools, store=False
            )
            talk += answer.output
            if not (calls := [item for item in answer.output if item.type == "function_call"]):
                break
            for call in calls:
                result = mailward.post(f"/api/actions/{call.name}", json=json.loads(call.arguments))
                settled |= result.is_success and call.name.endswith(("_reply", "_escalate"))
                output = [{"type": "input_text", "text": result.text}, *images(mailward, result.json())]
                talk.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
        if not (settled or wakeup["messageId"]):
            why = {"inboundId": run["inboundId"], "reason": "The model wrote no reply."}
            mailward.post("/api/actions/arinova.email.escalate", json=why)
        mailward.post("/api/run/finish", json={"note": answer.output_text})


def images(mailward, result):
    for image in result.get("images", ()):
        if (fetched := mailward.get(image["url"])).is_success:
            data = base64.b64encode(fetched.content).decode()
            yield {"type": "input_image", "image_url": f"data:image/jpeg;base64,{data}"}


class Wakeups(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        wakeup = Webhook(os.environ["WEBHOOK_SECRET"]).verify(body, dict(self.headers))["data"]
        self.send_response(204)  # answer first: a wakeup that takes 20 seconds is sent again
        self.end_headers()
        work(wakeup)


ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8090"))), Wakeups).serve_forever()
