"""The messages of the worker protocol, as docs/protocol.md defines them."""

import json
from typing import Any, Literal, NotRequired, TypedDict

PROTOCOL = 1

Json = dict[str, Any]
Outcome = Literal["paused", "failed", "unknown", "blocked", "completed", "declined"]


class Test(TypedDict):
    field: str
    op: str
    value: NotRequired[Any]
    arg: NotRequired[str | None]


# Alternatives, each a list of tests that must all pass.
Condition = list[list[Test]]


class Precondition(TypedDict):
    name: str
    reason: str
    record: str | None
    observed: str | None
    holds: Condition


class Tool(TypedDict):
    name: str
    description: str
    parameters: Json
    path: str
    effect: bool
    identity: list[str]
    binds: list[str]
    gate: Condition
    preconditions: list[Precondition]


class Provider(TypedDict):
    key: bool
    lookup: bool
    key_ttl: int | None


class Call(TypedDict):
    id: str
    tool: str
    args: Json


class Decision(TypedDict):
    id: str | None
    operation: str
    tool: str
    args: Json
    decision: Literal["approve", "decline", "edit", "respond"]
    text: str | None
    always: bool
    expires: int | None


class Job(TypedDict):
    protocol: int
    id: str
    task: Literal["start", "resume"]
    model: str
    instructions: str
    prompt: str
    tools: list[Tool]
    provider: Provider
    decisions: list[Decision]
    options: dict[str, str]
    without: list[str]
    settings: Json


class Result(TypedDict):
    outcome: Outcome
    reason: str | None


def result(outcome: Outcome, reason: str | None = None) -> Result:
    return {"outcome": outcome, "reason": reason}


def as_text(value: object) -> str:
    """Spell an argument as it stands in an operation's name, a record's path or a query."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def operation_of(tool: Tool, args: Json) -> str:
    return ":".join([tool["name"], *(as_text(args.get(name)) for name in tool["identity"])])


def tool_named(job: Job, name: str) -> Tool:
    for tool in job["tools"]:
        if tool["name"] == name:
            return tool
    raise LookupError(f"the job has no tool {name!r}")
