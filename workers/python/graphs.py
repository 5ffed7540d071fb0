"""What LangChain and LangGraph share: tools, checkpointers, and a thread whose pause is an interrupt."""

import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial, wraps
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Interrupt, interrupt

import service
from service import Json, Stop
from signatures import typed

Graph = CompiledStateGraph[Any, Any, Any, Any]
# Makes an agent of these tools. Only the outermost has a checkpointer, which the others inherit.
Build = Callable[[Json, list[BaseTool], Any], Graph]


def as_tool(job: Json, tool: Json, asks: bool) -> BaseTool:
    async def run(**args: object) -> str:
        if asks and await service.gated_inside(job, tool, args):
            reply = interrupt({"action_requests": [{"name": tool["name"], "args": args}]})["decisions"][0]
            if reply["type"] in ("reject", "respond"):
                return str(reply.get("message", "The reviewer declined this call."))
            args = reply["edited_action"]["args"] if reply["type"] == "edit" else args
        return await service.call(tool["name"], args)

    is_typed = job["shape"]["schema"] == "typed"
    return StructuredTool.from_function(
        coroutine=typed(tool, run),
        args_schema=None if is_typed else tool["parameters"],
        return_direct=tool["effect"] and job["shape"]["finish"] == "tool",
    )


def as_delegate(agent: Graph) -> BaseTool:
    async def delegate(input: str) -> str:
        """Hand the task to the specialist."""
        return str((await agent.ainvoke({"messages": [("user", input)]}))["messages"][-1].text)

    return StructuredTool.from_function(coroutine=delegate)


async def open_checkpointer(store: str, stack: AsyncExitStack) -> Any:
    saver: Any = InMemorySaver()
    if store == "sqlite":
        path = f"{os.environ['KILLPOINT_STATE']}/checkpoints.sqlite"
        saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(path))
    elif store == "postgres":
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver  # noqa: PLC0415 (slow to load)

        saver = await stack.enter_async_context(AsyncPostgresSaver.from_conn_string(os.environ["DATABASE_URL"]))
        await saver.setup()
    saver.aput, saver.aput_writes = marked(saver.aput), marked(saver.aput_writes)
    return saver


def marked(write: Callable[..., Awaitable[object]]) -> Callable[..., Awaitable[object]]:
    # LangGraph reads the method's signature, which `wraps` keeps.
    @wraps(write)
    async def after_mark(*args: object, **kwargs: object) -> object:
        await service.mark("checkpoint")
        return await write(*args, **kwargs)

    return after_mark


def calls(pause: Interrupt) -> list[Json]:
    actions = pause.value["action_requests"]
    return [{"id": each.get("description", pause.id), "tool": each["name"], "args": each["args"]} for each in actions]


def answer(decision: Json) -> Json:
    if decision["decision"] == "edit":
        return {"type": "edit", "edited_action": {"name": decision["tool"], "args": decision["args"]}}
    kind = {"decline": "reject"}.get(decision["decision"], decision["decision"])
    return {"type": kind, "message": decision["text"]} if decision["text"] else {"type": kind}


async def advance(agent: Graph, job: Json) -> Stop:
    thread: RunnableConfig = {"configurable": {"thread_id": job["id"]}}
    state = await agent.aget_state(thread)
    # An interrupt stays in the state until all those of its step are answered.
    pauses = [pause for task in state.tasks if not task.result for pause in task.interrupts]
    # With no input, a run that was cut short goes on from its last checkpoint.
    given: object = None
    if job["message"]:
        given = {"messages": [("user", job["message"])]}
    elif pauses:
        # Decisions are matched by position, so an interrupt takes all of them or none.
        decided = {pause.id: each for pause in pauses if all(each := service.decisions(calls(pause)))}
        if not decided:
            return Stop([call for pause in pauses for call in calls(pause)])
        given = Command(resume={id: {"decisions": [answer(it) for it in each if it]} for id, each in decided.items()})
    elif state.created_at is None:
        is_lost = job["task"] == "resume" and job["decisions"]
        resume: Command[Any] = Command(resume={"decisions": [answer(each) for each in job["decisions"]]})
        given = resume if is_lost else {"messages": [("user", job["prompt"])]}
    output = await agent.ainvoke(given, thread, durability=job["options"]["durability"])
    pending = [call for pause in output.get("__interrupt__", []) for call in calls(pause)]
    return Stop(pending, None if pending else output["messages"][-1].text)


async def work(build: Build, job: Json, asks: bool) -> None:
    async with AsyncExitStack() as stack:
        tools = [as_tool(job, tool, asks) for tool in job["tools"]]
        if job["options"].get("tools") == "mcp":
            from langchain.mcp import MCPAdapter  # noqa: PLC0415 (slow to load)

            tools = await (await stack.enter_async_context(MCPAdapter(service.address("mcp")))).list_tools()
        for _ in range(service.depth(job)):
            tools = [as_delegate(build(job, tools, None))]
        agent = build(job, tools, await open_checkpointer(job["options"]["store"], stack))
        await service.serve(job, partial(advance, agent))
