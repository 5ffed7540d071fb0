"""The HTTP API. Each request runs the graph until it pauses or ends."""

from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI, HTTPException
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

from app import db
from app.graph import builder

saver = PostgresSaver(db.connect())
saver.setup()
graph = builder.compile(checkpointer=saver)
api = FastAPI()


def thread(ticket: str) -> RunnableConfig:
    return {"configurable": {"thread_id": ticket}}


@api.get("/tickets/{ticket}")
def show(ticket: str) -> dict[str, Any]:
    state = graph.get_state(thread(ticket))
    if not state.values:
        raise HTTPException(404)
    return {"status": "new", **state.values, "proposals": [each.value for each in state.interrupts]}


@api.put("/tickets/{ticket}")
def open_ticket(ticket: str, complaint: Annotated[str, Body(embed=True)]) -> None:
    if graph.get_state(thread(ticket)).values:
        raise HTTPException(409, "this ticket exists")
    graph.invoke({"id": ticket, "complaint": complaint}, thread(ticket), durability="sync")


@api.post("/tickets/{ticket}/retry")
def retry(ticket: str) -> None:
    """Finish a run that was cut short. A scheduler calls this for each open ticket."""
    state = graph.get_state(thread(ticket))
    # `state.next` leaves out a node whose writes were saved before the next checkpoint was.
    if state.tasks and not state.interrupts:
        graph.invoke(None, thread(ticket), durability="sync")


@api.post("/tickets/{ticket}/{verdict}")
def decide(ticket: str, verdict: Literal["approve", "reject"]) -> None:
    if not graph.get_state(thread(ticket)).interrupts:
        raise HTTPException(409, "this ticket is not in review")
    graph.invoke(Command(resume={"approved": verdict == "approve"}), thread(ticket), durability="sync")
