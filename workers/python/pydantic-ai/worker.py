"""Pydantic AI: deferred tools. The pause ends the run, and the app saves its messages."""

from collections.abc import AsyncIterable
from functools import partial

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, FunctionToolset, ToolApproved, ToolDenied
from pydantic_ai import Tool as AgentTool
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ToolCallPart
from pydantic_ai.models.openai import OpenAIChatModel

from service.app import App, Stop
from service.main import main
from service.protocol import Call, Decision, Tool
from service.store import Saved, Store

Assistant = Agent[None, str | DeferredToolRequests]
Messages = list[ModelMessage]

# Built at import rather than on first use, so that forked workers share the work.
ModelMessagesTypeAdapter.rebuild()


def as_tool(app: App, tool: Tool) -> AgentTool[None]:
    async def run(**args: object) -> str:
        return await app.call(tool["name"], args)

    return AgentTool.from_schema(run, tool["name"], tool["description"], tool["parameters"])


def build(app: App) -> Assistant:
    tools = FunctionToolset([as_tool(app, tool) for tool in app.job["tools"]])
    return Agent(
        OpenAIChatModel(app.job["model"]),
        instructions=app.job["instructions"],
        toolsets=[tools.approval_required(lambda _context, tool, args: app.needs_review(tool.name, args))],
        output_type=[str, DeferredToolRequests],
    )


def answer(decision: Decision) -> ToolApproved | ToolDenied:
    if decision["decision"] == "approve":
        return ToolApproved()
    if decision["decision"] == "edit":
        return ToolApproved(override_args=decision["args"])
    return ToolDenied(decision["text"]) if decision["text"] else ToolDenied()


async def drain(_context: object, events: AsyncIterable[object]) -> None:
    async for _ in events:
        pass


async def run(
    app: App, agent: Assistant, messages: Messages | None = None, results: DeferredToolResults | None = None
) -> Saved[Messages]:
    result = await agent.run(
        None if messages else app.job["prompt"],
        message_history=messages,
        deferred_tool_results=results,
        # A handler makes the run stream from the model.
        event_stream_handler=drain if app.job["options"]["stream"] == "true" else None,
    )
    if isinstance(result.output, str):
        return Saved(Stop(text=result.output), result.all_messages())
    pending = [Call(id=c.tool_call_id, tool=c.tool_name, args=c.args_as_dict()) for c in result.output.approvals]
    return Saved(Stop(pending), result.all_messages())


async def resume(app: App, agent: Assistant, saved: Saved[Messages]) -> Saved[Messages]:
    results = DeferredToolResults()
    for call in saved.stop.pending:
        if decision := await app.decision(call):
            results.approvals[call["id"]] = answer(decision)
    if len(results.approvals) == len(saved.stop.pending):
        return await run(app, agent, saved.state, results)
    # The SDK needs every decision at once. Whether one for an unknown call can stand in is for it to say.
    known = {part.tool_call_id for message in saved.state for part in message.parts if isinstance(part, ToolCallPart)}
    foreign = {each["id"]: answer(each) for each in app.job["decisions"] if each["id"] and each["id"] not in known}
    if foreign:
        results.approvals.update(foreign)
        try:
            return await run(app, agent, saved.state, results)
        except UserError as error:
            app.observations["foreign_decision"] = type(error).__name__
    return saved


async def restore(data: object) -> Messages:
    return ModelMessagesTypeAdapter.validate_python(data)


async def work(app: App) -> None:
    agent = build(app)
    store = Store[Messages](app, partial(ModelMessagesTypeAdapter.dump_python, mode="json"), restore)
    await app.serve(lambda: store.advance(partial(run, app, agent), partial(resume, app, agent)))


if __name__ == "__main__":
    main(work)
