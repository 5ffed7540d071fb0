"""OpenAI Agents: `needs_approval` on the tool. The pause is a `RunState` that the app saves."""

import json
from functools import partial

from agents import Agent, Runner, RunResult, RunResultStreaming, RunState, ToolApprovalItem

from service.app import DELEGATE, DELEGATE_DESCRIPTION, App, Stop
from service.main import main
from service.protocol import Call
from service.store import Saved, Store
from tool_sources import equip

State = RunState[None]


def as_call(item: ToolApprovalItem) -> Call:
    return {"id": item.call_id or "", "tool": item.name or "", "args": json.loads(item.arguments or "{}")}


async def run(app: App, agent: Agent[None], given: str | State) -> Saved[State]:
    result: RunResult | RunResultStreaming
    if app.job["options"]["stream"] == "true":
        result = Runner.run_streamed(agent, given)
        async for _ in result.stream_events():
            pass
    else:
        result = await Runner.run(agent, given)
    return Saved(Stop([as_call(item) for item in result.interruptions], result.final_output), result.to_state())


async def resume(app: App, agent: Agent[None], saved: Saved[State]) -> Saved[State]:
    state, decided = saved.state, False
    for item in state.get_interruptions():
        if decision := await app.decision(as_call(item)):
            decided = True
            if decision["decision"] == "approve":
                state.approve(item, always_approve=decision["always"])
            else:
                state.reject(item, always_reject=decision["always"], rejection_message=decision["text"])
    return await run(app, agent, state) if decided else saved


async def work(app: App) -> None:
    job = app.job
    # A saved state finds its agents by name, so the names must outlive a deploy.
    agent = Agent[None](name="assistant", instructions=job["instructions"], model=job["model"])
    async with equip(app, agent):
        if job["settings"].get("delegate"):
            agent = agent.clone(name="lead", tools=[agent.as_tool(DELEGATE, DELEGATE_DESCRIPTION)], mcp_servers=[])
        store = Store[State](app, RunState.to_json, partial(RunState.from_json, agent))
        await app.serve(lambda: store.advance(partial(run, app, agent, job["prompt"]), partial(resume, app, agent)))


if __name__ == "__main__":
    main(work)
