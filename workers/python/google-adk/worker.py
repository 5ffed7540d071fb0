"""Google's Agent Development Kit: `require_confirmation` on the tool. The pause is an event in the session."""

import os
from functools import partial
from typing import Any

from google.adk import plugins
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode  # type: ignore[attr-defined]
from google.adk.apps import App, ResumabilityConfig
from google.adk.events import Event
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai.types import Content, FunctionResponse, Part
from pydantic import BaseModel

import service
from service import Json, Stop
from signatures import typed
from store import StateLostError

try:
    from google.adk.integrations.openai import OpenAILlm
except ModuleNotFoundError:
    # Where older releases have it.
    from google.adk.labs.openai import OpenAILlm

CONFIRM = "adk_request_confirmation"


class Task(BaseModel):
    input: str


def as_tool(job: Json, tool: Json) -> FunctionTool:
    gate = job["shape"]["gate"]

    # Python would fill these in for a function that was written with them.
    defaults = {name: it["default"] for name, it in tool["parameters"]["properties"].items() if "default" in it}

    async def run(tool_context: ToolContext, **given: object) -> str:
        args = defaults | given
        if gate == "inside" and await service.gated_inside(job, tool, args):
            if tool_context.tool_confirmation is None:
                tool_context.request_confirmation(hint="Review this call.")
                tool_context.actions.skip_summarization = True
                return "The call awaits its review."
            if not tool_context.tool_confirmation.confirmed:
                return "The reviewer declined this call."
        tool_context.actions.skip_summarization = tool["effect"] and job["shape"]["finish"] == "tool"
        return await service.call(tool["name"], args)

    def predicate(tool_context: ToolContext, **args: object) -> bool:
        return service.gated(tool["name"], args)

    needed = predicate if gate == "usual" else gate == "flag" and bool(tool["gate"])
    return FunctionTool(typed(tool, run, tool_context=ToolContext), require_confirmation=needed)


def build(job: Json) -> App:
    shape = job["shape"]
    named = partial(LlmAgent, model=OpenAILlm(model=job["model"]), instruction=lambda _: job["instructions"])
    tools: list[Any] = [as_tool(job, tool) for tool in job["tools"]]
    if job["options"]["tools"] == "mcp":
        from google.adk.tools import mcp_tool  # noqa: PLC0415 (slow to load)

        where = mcp_tool.StreamableHTTPConnectionParams(url=service.address("mcp"), timeout=600)
        toolset = partial(mcp_tool.McpToolset, connection_params=where)
        tools = [toolset(tool_filter=[it["name"]], require_confirmation=bool(it["gate"])) for it in job["tools"]]
    parts: Json = {"tools": tools}
    if shape["handoff"] == "beside":
        parts["sub_agents"] = [named(name="specialist")]
    if shape["handoff"] == "before":
        parts = {"sub_agents": [named(name="specialist", **parts)]}
    if shape["nesting"] == "one":
        parts = {"sub_agents": [named(name="delegate", mode="single_turn", input_schema=Task, **parts)]}
    wraps: list[Any] = [plugins.BasePlugin("passive")] if shape["wrap"] == "hooks" else []
    if shape["wrap"] == "retry":
        wraps = [plugins.ReflectAndRetryToolPlugin()]
    resumable = ResumabilityConfig(is_resumable=job["options"]["resumable"] == "true")
    root = named(name="assistant", **parts)
    return App(name="product", root_agent=root, plugins=wraps, resumability_config=resumable)


def awaiting(events: list[Event]) -> dict[str | None, Json]:
    """The calls that asked for a confirmation and have no result since its answer, by the id of the request."""
    asked: dict[str | None, Json] = {}
    answered = set()
    for event in events:
        for request in event.get_function_calls():
            if request.name == CONFIRM and request.args:
                call = request.args["originalFunctionCall"]
                asked[request.id] = {"id": call["id"], "tool": call["name"], "args": call.get("args", {})}
        for response in event.get_function_responses():
            answered.add(response.id)
            asked = {id: call for id, call in asked.items() if id not in answered or call["id"] != response.id}
    return asked


async def advance(runner: Runner, job: Json) -> Stop:
    thread: Json = {"user_id": "user-1", "session_id": job["id"]}

    async def events() -> list[Event]:
        session = await runner.session_service.get_session(app_name="product", **thread)
        return session.events if session else []

    before = await events()
    asked = awaiting(before)
    answers = zip(asked, service.decisions(list(asked.values())), strict=True)
    parts = [
        Part(
            function_response=FunctionResponse(id=id, name=CONFIRM, response={"confirmed": it["decision"] == "approve"})
        )
        for id, it in answers
        if it
    ]
    if not before and job["task"] == "resume" and job["decisions"]:
        raise StateLostError("the session was not saved")
    if job["message"] or all(event.author == "user" for event in before):
        parts = [Part(text=job["message"] or job["prompt"])]
    given: Json = {"new_message": Content(role="user", parts=parts)} if parts else {}
    if not parts and not asked and job["options"]["resumable"] == "true":
        given = {"invocation_id": before[-1].invocation_id}
    if given:
        mode = StreamingMode.SSE if job["options"]["stream"] == "true" else StreamingMode.NONE
        async for _ in runner.run_async(**thread, **given, run_config=RunConfig(streaming_mode=mode)):
            pass
    after = await events()
    said = [part.text for event in after if event.content for part in event.content.parts or [] if part.text]
    pending = list(awaiting(after).values())
    return Stop(pending, None if pending else said[-1])


async def work(job: Json) -> None:
    path = f"{os.environ['KILLPOINT_STATE']}/sessions.sqlite"
    sessions = SqliteSessionService(path) if job["options"]["store"] == "sqlite" else InMemorySessionService()
    async with Runner(app=build(job), session_service=sessions, auto_create_session=True) as runner:
        await service.serve(job, partial(advance, runner))


if __name__ == "__main__":
    service.main(work)
