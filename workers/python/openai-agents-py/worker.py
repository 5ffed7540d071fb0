"""OpenAI Agents: `needs_approval` on the tool. The pause is a `RunState` that the app saves."""

import asyncio
import json
import os
from contextlib import AsyncExitStack, suppress
from typing import Any

import agents
from agents import Agent, GuardrailFunctionOutput, Runner, RunState, SQLiteSession, ToolApprovalItem

import service
from service import Json, Stop
from signatures import typed
from store import Store

# The run's state, and the conversation for a later turn.
State = tuple[RunState[Any], list[Any]]


class MarkedSession(SQLiteSession):
    async def add_items(self, items: list[Any]) -> None:
        await service.mark("session", fallible=True)
        await super().add_items(items)


def as_tool(job: Json, tool: Json) -> agents.FunctionTool:
    async def run(**args: object) -> str:
        return await service.call(tool["name"], args)

    async def needs_approval(_context: object, args: Json, _call_id: str) -> bool:
        return service.gated(tool["name"], args)

    async def invoke(_context: object, given: str) -> str:
        try:
            args = json.loads(given)
        except ValueError:
            # It does nothing, but the SDK has let the call in.
            await asyncio.to_thread(service.ask, "mark", name="tool", data={"tool": tool["name"], "args": {}})
            return "The arguments are no JSON."
        return await service.call(tool["name"], args)

    gate = bool(tool["gate"]) if job["shape"]["gate"] == "flag" else needs_approval
    if job["options"]["tool"] == "class":
        built = agents.FunctionTool(tool["name"], tool["description"], {}, invoke, False, needs_approval=gate)
    else:
        built = agents.function_tool(typed(tool, run), strict_mode=False, needs_approval=gate)
    built.params_json_schema = tool["parameters"]
    if job["options"]["guardrail"] != "none":
        allowed = agents.ToolGuardrailFunctionOutput.allow()
        built.tool_input_guardrails = [agents.ToolInputGuardrail(lambda _: allowed)]
        built.tool_output_guardrails = [agents.ToolOutputGuardrail(lambda _: allowed)]
    return built


async def build(job: Json, stack: AsyncExitStack) -> Agent[Any]:
    shape = job["shape"]

    # A saved state finds its agents by name, so the names must outlive a deploy.
    def named(name: str, **parts: Any) -> Agent[Any]:
        name = "specialist" if job["options"]["names"] == "same" else name
        agent = Agent[Any](name=name, instructions=job["instructions"], model=job["model"], **parts)
        if shape["wrap"] == "hooks":
            agent.input_guardrails = [agents.InputGuardrail(lambda *_: GuardrailFunctionOutput(None, False))]
            agent.output_guardrails = [agents.OutputGuardrail(lambda *_: GuardrailFunctionOutput(None, False))]
        return agent

    agent = named("specialist" if shape["handoff"] == "before" else "assistant")
    if job["options"]["tools"] == "mcp":
        from agents.mcp import MCPServerStreamableHttp  # noqa: PLC0415 (slow to load)

        # `require_approval` is not shown the arguments, and the default of 5 s would abandon a held call.
        gates: Any = {tool["name"]: "always" if tool["gate"] else "never" for tool in job["tools"]}
        where: Any = {"url": service.address("mcp"), "timeout": 600}
        server = MCPServerStreamableHttp(where, True, "product", 600, require_approval=gates)
        agent.mcp_servers = [await stack.enter_async_context(server)]
    else:
        agent.tools = [as_tool(job, tool) for tool in job["tools"]]
    if shape["finish"] == "tool":
        agent.tool_use_behavior = {"stop_at_tool_names": [tool["name"] for tool in job["tools"] if tool["effect"]]}
    if shape["handoff"] == "beside":
        agent.handoffs = [named("specialist")]
    if shape["handoff"] == "before":
        agent = named("front", handoffs=[agent])
    for level in range(service.depth(job)):
        agent = named(f"lead-{level}", tools=[agent.as_tool("delegate", "Hand the task to the specialist.")])
    return agent


def as_call(item: ToolApprovalItem) -> Json:
    args = {}
    with suppress(ValueError):
        args = json.loads(item.arguments or "{}")
    return {"id": item.call_id, "tool": item.name, "args": args}


async def work(job: Json) -> None:
    async def restore(saved: Any) -> State:
        return await RunState.from_json(agent, saved[0]), saved[1]

    async def run(given: Any) -> Stop:
        settings: Json = {"session": session, "context": {"user": "user-1"} if shape["wrap"] == "hooks" else None}
        if job["options"]["guardrail"] == "early":
            early = agents.ToolExecutionConfig(pre_approval_tool_input_guardrails=True)
            settings["run_config"] = agents.RunConfig(tool_execution=early)
        result: agents.RunResult | agents.RunResultStreaming
        if job["options"]["stream"] == "true":
            result = Runner.run_streamed(agent, given, **settings)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(agent, given, **settings)
        pending = [as_call(item) for item in result.interruptions]
        stop = Stop(pending, None if pending else str(result.final_output))
        return store.save(stop, (result.to_state(), result.to_input_list()))

    async def advance(job: Json) -> Stop:
        saved = await store.load(job)
        if saved is None:
            return await run(job["prompt"])
        state, history = saved.state
        if job["message"]:
            return await run([*([] if session else history), {"role": "user", "content": job["message"]}])
        if not any(service.decisions(saved.stop.pending)):
            return saved.stop
        items = state.get_interruptions()
        calls = [as_call(item) for item in items]
        for item, decision, retracted in zip(items, service.decisions(calls), service.retracted(calls), strict=True):
            # The state hears both decisions, as it would if each click were applied when it came.
            if retracted:
                state.approve(item)
            if decision and decision["decision"] == "approve":
                state.approve(item, always_approve=decision["always"])
            elif decision:
                reason = {"rejection_message": decision["text"]} if decision["text"] else {}
                state.reject(item, always_reject=decision["always"], **reason)
        try:
            return await run(state)
        except service.ServiceError:
            # The state knows which tools have run, and which writes the session still lacks.
            store.save(saved.stop, saved.state)
            raise

    shape, path = job["shape"], f"{os.environ['KILLPOINT_STATE']}/session.sqlite"
    session = MarkedSession(job["id"], path) if shape["session"] == "kept" else None
    store = Store[State](job, lambda state: (state[0].to_json(), state[1]), restore)
    async with AsyncExitStack() as stack:
        agent = await build(job, stack)
        await service.serve(job, advance)


if __name__ == "__main__":
    service.main(work)
