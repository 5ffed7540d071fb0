"""Killpoint starts this once for each task, and may kill it at any request.

Replace `propose` and `refund` with calls into your own agent.
"""

import json
import os
from contextlib import suppress
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

Json = dict[str, Any]


def ask(method: str, path: str, body: Json | None = None, headers: dict[str, str] | None = None) -> Any:
    """Ask the trial's world once: the model, the provider or the records."""
    request = Request(
        os.environ["KILLPOINT_URL"] + path,
        method=method,
        headers={"Authorization": f"Bearer {os.environ['KILLPOINT_TOKEN']}", **(headers or {})},
        data=None if body is None else json.dumps(body).encode(),
    )
    return json.load(urlopen(request))


def world(method: str, path: str, body: Json | None = None) -> Any:
    """The same for a request that is safe to repeat."""
    for _ in range(2):
        with suppress(OSError):
            return ask(method, path, body)
    return ask(method, path, body)


def propose(job: Json) -> Json:
    """Run the agent up to its pause. Model clients find the scripted model through OPENAI_BASE_URL."""
    messages = [{"role": "user", "content": job["prompt"]}]
    completion = world("POST", "/v1/chat/completions", {"model": job["model"], "messages": messages})
    # Save your SDK's state in the folder KILLPOINT_STATE here: this process is gone before the review.
    pending = [
        {"id": call["id"], "tool": call["function"]["name"], "args": json.loads(call["function"]["arguments"])}
        for call in completion["choices"][0]["message"]["tool_calls"]
    ]
    return {"outcome": "paused", "pending": pending}


def refund(operation: str, args: Json) -> Json:
    """Carry out an approved call. A replacement runs this again after a kill."""
    order = quote(args["orderId"], safe="")
    for _ in range(3):
        # Check before each try: the order may change between two of them.
        if world("GET", f"/records/orders/{order}")["value"]["status"] != "delivered":
            # An earlier try may have refunded it and died before the receipt.
            effects = world("GET", f"/refunds?orderId={order}")["effects"]
            break
        try:
            # Remove the key to watch a kill cause a second refund.
            effects = [ask("POST", "/refunds", args, {"Idempotency-Key": operation})]
            break
        except OSError as error:
            if isinstance(error, HTTPError) and error.code < 500 and error.code not in (409, 429):
                return {"outcome": "blocked", "reason": "refused"}
    else:
        return {"outcome": "failed"}
    if not effects:
        return {"outcome": "blocked", "reason": "not_refundable"}
    world("PUT", f"/records/receipts/{order}", {"id": effects[0]["id"]})
    return {"outcome": "completed"}


def work(job: Json) -> Json:
    if job["task"] == "start":
        return propose(job)
    # Act on the recorded review: the decision that woke this worker may be a second one.
    operation = job["decisions"][0]["operation"]
    review = world("GET", f"/records/reviews/{quote(operation, safe='')}")["value"]
    return refund(operation, review["args"]) if review["decision"] == "approve" else {"outcome": "declined"}


if __name__ == "__main__":
    world("POST", "/outcome", work(world("GET", "/job")))
