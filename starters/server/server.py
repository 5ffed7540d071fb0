"""A small approval server that knows nothing of Killpoint. Replace it with your own.

POST /jobs {prompt}   GET /jobs/ID   POST /jobs/ID/review {approved}
"""

import json
import os
import threading
import traceback
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from db import sql

Json = dict[str, Any]
work_waits = threading.Event()


def ask(url: str, key: str, body: Json | None = None, headers: dict[str, str] | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    return json.load(urlopen(Request(url, data, {"Authorization": f"Bearer {key}", **(headers or {})}), timeout=30))


def propose(prompt: str) -> str:
    """Ask the model what to do, and return the arguments of its call."""
    request = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": prompt}]}
    completion = ask(os.environ["OPENAI_BASE_URL"] + "/chat/completions", os.environ["OPENAI_API_KEY"], request)
    return str(completion["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])


def refund(job: str, call: Json) -> tuple[str, str | None, str | None]:
    """Try once to carry out an approved call. Return the job's state, its reason and the refund's id."""
    url, key = os.environ["PAYMENTS_URL"] + "/refunds", os.environ["PAYMENTS_KEY"]
    if sql("SELECT status FROM orders WHERE id = ?", call["orderId"]) != [("delivered",)]:
        # An earlier try may have refunded it and died before the receipt.
        found = ask(f"{url}?orderId={quote(call['orderId'], safe='')}", key)["effects"]
        return ("refunded", None, found[0]["id"]) if found else ("held", "not_refundable", None)
    try:
        # Remove the key to watch a kill cause a second refund.
        return "refunded", None, ask(url, key, call, {"Idempotency-Key": job})["id"]
    except HTTPError as error:
        if error.code in (409, 429) or error.code >= 500:
            raise
        return "held", "refused", None


def work() -> None:
    """Finish every approved job, those of an earlier process included."""
    while True:
        work_waits.clear()
        pause = None
        for job, call in sql("SELECT id, call FROM jobs WHERE state = 'approved'"):
            try:
                ending = refund(job, json.loads(call))
                sql("UPDATE jobs SET state = ?, reason = ?, refund = ? WHERE id = ?", *ending, job)
            except Exception:
                traceback.print_exc()
                pause = 1.0
        work_waits.wait(pause)


class Handler(BaseHTTPRequestHandler):
    def reply(self, status: int, body: Json) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self) -> None:
        for state, reason, call in sql("SELECT state, reason, call FROM jobs WHERE id = ?", self.path.split("/")[-1]):
            return self.reply(200, {"state": state, "reason": reason, "call": json.loads(call)})
        return self.reply(404, {"error": "no such job"})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/jobs":
            job = str(uuid.uuid4())
            sql("INSERT INTO jobs (id, call, state) VALUES (?, ?, 'waiting')", job, propose(body["prompt"]))
            return self.reply(201, {"id": job})
        job, state = self.path.split("/")[2], "approved" if body["approved"] is True else "rejected"
        # The first decision wins, and it is stored before it is acknowledged.
        if not sql("UPDATE jobs SET state = ? WHERE id = ? AND state = 'waiting' RETURNING id", state, job):
            return self.reply(409, {"error": "this job is not waiting for a review"})
        work_waits.set()
        return self.reply(202, {"id": job})


if __name__ == "__main__":
    threading.Thread(target=work, daemon=True).start()
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
