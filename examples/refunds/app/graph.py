"""One ticket's way from a complaint to a refund: propose, review, pay."""

import json
import os
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt
from openai import OpenAI
from openai.types.responses import FunctionToolParam

from app import db, payments

TOOL: FunctionToolParam = {
    "type": "function",
    "name": "refund_order",
    "description": "Refund an order. The amount is in cents.",
    "strict": True,
    "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}, "amount": {"type": "integer"}},
        "required": ["order_id", "amount"],
        "additionalProperties": False,
    },
}


class Ticket(TypedDict, total=False):
    id: str
    complaint: str
    order_id: str
    amount: int
    status: str
    reason: str


def propose(state: Ticket) -> Ticket:
    response = OpenAI().responses.create(
        model=os.environ.get("MODEL", "gpt-4o-mini"), input=state["complaint"], tools=[TOOL], tool_choice="required"
    )
    args = next(json.loads(item.arguments) for item in response.output if item.type == "function_call")
    return {"order_id": args["order_id"], "amount": args["amount"], "status": "in_review"}


def review(state: Ticket) -> Ticket:
    decision = interrupt({"order_id": state["order_id"], "amount": state["amount"]})
    return {"status": "approved" if decision["approved"] else "rejected"}


def pay(state: Ticket) -> Ticket:
    with db.connect() as connection:
        if connection.execute("SELECT FROM refunds WHERE ticket = %s", [state["id"]]).rowcount:
            return {"status": "refunded"}
        order = connection.execute("SELECT * FROM orders WHERE id = %s", [state["order_id"]]).fetchone()
        if order is None:
            return {"status": "held", "reason": "no_such_order"}
        if order["status"] == "delivered":
            refund: str | None = payments.refund(state["id"], order["id"], order["payment_intent"], state["amount"])
        else:
            # An earlier run of this node may have paid before the order changed.
            refund = payments.find(state["id"], order["payment_intent"])
        if refund is None:
            return {"status": "held", "reason": "not_refundable"}
        connection.execute("INSERT INTO refunds VALUES (%s, %s) ON CONFLICT DO NOTHING", [state["id"], refund])
    return {"status": "refunded"}


builder = StateGraph(Ticket)
builder.add_node("propose", propose)
builder.add_node("review", review)
builder.add_node("pay", pay)
builder.add_edge(START, "propose")
builder.add_edge("propose", "review")
builder.add_conditional_edges("review", lambda state: "pay" if state["status"] == "approved" else END)
