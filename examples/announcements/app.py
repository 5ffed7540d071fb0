"""Drafts an announcement with a model, and posts it to Slack once a person has approved it.

Neither client is told of Killpoint: each goes to its vendor's own host.
"""

import contextlib
import json
import os
import sqlite3
import urllib.request
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

# By default Slack's client repeats a request whose reply was lost, and Slack has no idempotency key.
slack = WebClient(os.environ["SLACK_BOT_TOKEN"], retry_handlers=[] if os.environ.get("NO_RETRIES") else None)

TEXT = {"type": "string"}
TOOL = {"name": "announce", "parameters": {"type": "object", "properties": {"channel": TEXT, "text": TEXT}}}


def sql(statement: str, *values: str) -> list[Any]:
    with contextlib.closing(sqlite3.connect(os.environ["DATABASE_FILE"])) as database, database:
        return database.execute(statement, values).fetchall()


def draft(prompt: str) -> str:
    """The arguments of the model's call, as JSON."""
    tools = [{"type": "function", "function": TOOL}]
    body = json.dumps({"model": "gpt-5-mini", "messages": [{"role": "user", "content": prompt}], "tools": tools})
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    request = urllib.request.Request("https://api.openai.com/v1/chat/completions", body.encode(), headers)
    with urllib.request.urlopen(request, timeout=600) as reply:
        return str(json.load(reply)["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])


def decide(job: str, approved: bool) -> None:
    """The first decision stands. The job says `unknown` until Slack answers, so a crash never posts twice."""
    state = "unknown" if approved else "declined"
    claimed = sql("UPDATE jobs SET state = ? WHERE id = ? AND state = 'paused' RETURNING args", state, job)
    if not claimed or not approved:
        return
    args = json.loads(claimed[0][0])
    try:
        slack.chat_postMessage(channel=args["channel"], text=args["text"])
        state = "completed"
    except SlackApiError as error:
        state = "unknown" if error.response.status_code >= 500 else "failed"
    except OSError:
        return
    sql("UPDATE jobs SET state = ? WHERE id = ?", state, job)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.show(self.path.split("/")[2])

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/jobs":
            job = uuid.uuid4().hex
            sql("INSERT INTO jobs VALUES (?, 'paused', ?)", job, draft(body["prompt"]))
        else:
            job = self.path.split("/")[2]
            decide(job, body["approved"])
        self.show(job)

    def show(self, job: str) -> None:
        [(state, args)] = sql("SELECT state, args FROM jobs WHERE id = ?", job)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": job, "status": state, "draft": json.loads(args)}).encode())


if __name__ == "__main__":
    sql("CREATE TABLE IF NOT EXISTS jobs (id PRIMARY KEY, state, args)")
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
