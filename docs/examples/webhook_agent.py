"""A webhook agent. Set WEBHOOK_SECRET, MODEL and OPENAI_API_KEY, and OPENAI_BASE_URL for a local server."""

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
        tools = [{"type": "function", "function": tool} for tool in run["tools"]]
        talk = [{"role": "system", "content": run["system"]}, {"role": "user", "content": run["context"]}]
        for _ in range(10):
            answer = OpenAI().chat.completions.create(model=os.environ["MODEL"], messages=talk, tools=tools)
            talk.append(said := answer.choices[0].message)
            if not said.tool_calls:
                break
            for call in said.tool_calls:
                action = f"/api/actions/{call.function.name}"
                result = mailward.post(action, json=json.loads(call.function.arguments))
                talk.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
        mailward.post("/api/run/finish", json={"note": said.content or ""})


class Wakeups(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        wakeup = Webhook(os.environ["WEBHOOK_SECRET"]).verify(body, dict(self.headers))["data"]
        self.send_response(204)  # answer first: a wakeup that takes 20 seconds is sent again
        self.end_headers()
        work(wakeup)


ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8090"))), Wakeups).serve_forever()
