"""Pydantic AI: deferred tools. The pause ends the run, and the app saves its messages."""

from collections.abc import AsyncIterable
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    RunContext,
    Tool,
    ToolApproved,
    ToolDenied,
    ToolOutput,
)
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ToolCallPart
from pydantic_ai.models.openai import OpenAIChatModel

import service
from service import Json, Stop
from signatures import typed
from store import Store

Messages = list[ModelMessage]

# Built at import rather than on first use, so that forked workers share the work.
ModelMessagesTypeAdapter.rebuild()


def as_tool(job: Json, tool: Json) -> Tool[Any]:
    shape = job["shape"]

    async def run(context: RunContext[None], /, **args: object) -> str:
        if shape["gate"] == "inside" and await service.gated_inside(job, tool, args) and not context.tool_call_approved:
            raise ApprovalRequired
        return await service.call(tool["name"], args)

    built = Tool[Any].from_schema(run, tool["name"], tool["description"], tool["parameters"], takes_ctx=True)
    if shape["schema"] == "typed":
        built = Tool(typed(tool, run, context=RunContext[None]), takes_ctx=True)
    built.requires_approval = shape["gate"] == "flag" and bool(tool["gate"])
    return built


async def pass_on(_context: object, *, args: object, handler: Any, **_: object) -> Any:
    return await handler(args)


def build(job: Json) -> Agent[None, str | DeferredToolRequests]:
    tools: Any = FunctionToolset([as_tool(job, tool) for tool in job["tools"]])
    if job["options"]["tools"] == "mcp":
        from pydantic_ai.mcp import MCPToolset  # noqa: PLC0415 (slow to load)

        tools = MCPToolset(service.address("mcp"))
    if job["shape"]["gate"] == "usual":
        tools = tools.approval_required(lambda _context, tool, args: service.gated(tool.name, args))
    capabilities = []
    if job["shape"]["wrap"] == "hooks":
        from pydantic_ai.capabilities import Hooks  # noqa: PLC0415 (not in every release)

        capabilities.append(Hooks(tool_execute=pass_on))
    return Agent(
        OpenAIChatModel(job["model"]),
        instructions=job["instructions"],
        toolsets=[tools],
        capabilities=capabilities,
        output_type=[ToolOutput(str) if job["options"]["output"] == "tool" else str, DeferredToolRequests],
    )


def as_call(part: ToolCallPart) -> Json:
    return {"id": part.tool_call_id, "tool": part.tool_name, "args": part.args_as_dict()}


def answer(decision: Json) -> ToolApproved | ToolDenied:
    if decision["decision"] in ("approve", "edit"):
        return ToolApproved(override_args=decision["args"] if decision["decision"] == "edit" else None)
    return ToolDenied(decision["text"]) if decision["text"] else ToolDenied()


async def drain(_context: object, events: AsyncIterable[object]) -> None:
    async for _ in events:
        pass


async def restore(data: object) -> Messages:
    return ModelMessagesTypeAdapter.validate_python(data)


async def work(job: Json) -> None:
    agent, observations = build(job), Json()
    store = Store[Messages](job, partial(ModelMessagesTypeAdapter.dump_python, mode="json"), restore)

    async def run(prompt: str | None, messages: Messages, results: DeferredToolResults | None = None) -> Stop:
        # A handler makes the run stream from the model.
        handler = drain if job["options"]["stream"] == "true" else None
        result = await agent.run(
            prompt, message_history=messages, deferred_tool_results=results, event_stream_handler=handler
        )
        output = result.output
        stop = Stop(text=output) if isinstance(output, str) else Stop([as_call(part) for part in output.approvals])
        return store.save(stop, result.all_messages())

    async def advance(job: Json) -> Stop:
        saved = await store.load(job)
        if saved is None or job["message"]:
            return await run(job["message"] or job["prompt"], saved.state if saved else [])
        pending = saved.stop.pending
        decided = list(zip(pending, service.decisions(pending), strict=True))
        results = DeferredToolResults(approvals={call["id"]: answer(it) for call, it in decided if it})
        if pending and all(it for _, it in decided):
            return await run(None, saved.state, results)
        # The SDK needs every decision at once. Whether one for an unknown call can stand in is for it to say.
        known = {part.tool_call_id for each in saved.state for part in each.parts if isinstance(part, ToolCallPart)}
        foreign = {each["id"]: answer(each) for each in job["decisions"] if each["id"] and each["id"] not in known}
        if pending and foreign:
            results.approvals.update(foreign)
            with suppress(UserError):
                return await run(None, saved.state, results)
            observations["foreign_decision"] = "UserError"
        return saved.stop

    await service.serve(job, advance, observations)


if __name__ == "__main__":
    service.main(work)
