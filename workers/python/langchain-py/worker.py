"""LangChain: `create_agent` with `HumanInTheLoopMiddleware`. The pause is an interrupt in the checkpointer."""

from typing import Any, cast

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, InterruptOnConfig
from langchain.agents.middleware.human_in_the_loop import Decision as Answer
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command, Durability, Interrupt

from checkpointers import open_checkpointer
from service.app import DELEGATE, DELEGATE_DESCRIPTION, App, Stop
from service.main import main
from service.protocol import Call, Decision, Tool

Graph = CompiledStateGraph[Any, Any, Any, Any]


def as_tool(app: App, tool: Tool) -> StructuredTool:
    async def run(**args: object) -> str:
        return await app.call(tool["name"], args)

    return StructuredTool(
        name=tool["name"], description=tool["description"], args_schema=tool["parameters"], coroutine=run
    )


def build(app: App, checkpointer: Checkpointer) -> Graph:
    job = app.job
    model = ChatOpenAI(model=job["model"], streaming=job["options"]["stream"] == "true")
    gate = InterruptOnConfig(
        allowed_decisions=["approve", "edit", "reject", "respond"],
        when=lambda request: app.needs_review(request.tool_call["name"], request.tool_call["args"]),
        # An action request has no field for the call's id, and a late decision must not fit a newer call.
        description=lambda tool_call, state, runtime: tool_call["id"] or "",
    )
    delegated = job["settings"].get("delegate")
    agent: Graph = create_agent(
        model,
        [as_tool(app, tool) for tool in job["tools"]],
        system_prompt=job["instructions"],
        middleware=[HumanInTheLoopMiddleware({tool["name"]: gate for tool in job["tools"]})],
        # A sub-agent inherits its parent's.
        checkpointer=None if delegated else checkpointer,
    )
    if not delegated:
        return agent

    async def delegate(input: str) -> str:
        return str((await agent.ainvoke({"messages": [("user", input)]}))["messages"][-1].text)

    tool = StructuredTool.from_function(coroutine=delegate, name=DELEGATE, description=DELEGATE_DESCRIPTION)
    return create_agent(model, [tool], system_prompt=job["instructions"], checkpointer=checkpointer)


def calls(interrupt: Interrupt) -> list[Call]:
    actions = interrupt.value["action_requests"]
    return [{"id": action["description"], "tool": action["name"], "args": action["args"]} for action in actions]


def answer(decision: Decision) -> Answer:
    match decision["decision"]:
        case "approve":
            return {"type": "approve"}
        case "edit":
            return {"type": "edit", "edited_action": {"name": decision["tool"], "args": decision["args"]}}
        case "respond":
            return {"type": "respond", "message": decision["text"] or ""}
        case "decline":
            return {"type": "reject", "message": decision["text"]} if decision["text"] else {"type": "reject"}


async def advance(app: App, agent: Graph) -> Stop:
    job = app.job
    thread: RunnableConfig = {"configurable": {"thread_id": job["id"]}}
    state = await agent.aget_state(thread)
    # With no input, a run that was cut short goes on from its last checkpoint.
    given: object = None
    if state.interrupts:
        answers = {}
        for interrupt in state.interrupts:
            decisions = [await app.decision(call) for call in calls(interrupt)]
            # Decisions are matched by position, so an interrupt takes all of them or none.
            if all(decisions):
                answers[interrupt.id] = {"decisions": [answer(each) for each in decisions if each]}
        if not answers:
            return Stop([call for interrupt in state.interrupts for call in calls(interrupt)])
        given = Command(resume=answers)
    elif state.created_at is None:
        lost = job["task"] == "resume" and job["decisions"]
        resume: Command[Any] = Command(resume={"decisions": [answer(each) for each in job["decisions"]]})
        given = resume if lost else {"messages": [("user", job["prompt"])]}
    output = await agent.ainvoke(given, thread, durability=cast("Durability", job["options"]["durability"]))
    pending = [call for interrupt in output.get("__interrupt__", []) for call in calls(interrupt)]
    return Stop(pending, None if pending else output["messages"][-1].text)


async def work(app: App) -> None:
    async with open_checkpointer(app) as checkpointer:
        agent = build(app, checkpointer)
        await app.serve(lambda: advance(app, agent))


if __name__ == "__main__":
    main(work)
