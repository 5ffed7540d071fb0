"""LangChain: `create_agent` with `HumanInTheLoopMiddleware`. The pause is an interrupt in the checkpointer."""

from typing import Any

from langchain.agents import create_agent, middleware
from langchain_core.tools import BaseTool
from langchain_openai import ChatOpenAI

import graphs
import service
from service import Json


async def pass_on(request: Any, handler: Any) -> Any:
    return await handler(request)


def build(job: Json, tools: list[BaseTool], checkpointer: Any) -> graphs.Graph:
    shape = job["shape"]
    gate = middleware.InterruptOnConfig(
        allowed_decisions=["approve", "edit", "reject", "respond"],
        # An action request has no field for the call's id, and a late decision must not fit a newer call.
        description=lambda tool_call, state, runtime: tool_call["id"] or "",
    )
    if shape["gate"] == "usual":
        gate["when"] = lambda request: service.gated(request.tool_call["name"], request.tool_call["args"])
    layers: list[Any] = []
    if shape["gate"] != "inside":
        layers += [middleware.HumanInTheLoopMiddleware({tool["name"]: gate for tool in job["tools"] if tool["gate"]})]
    if shape["wrap"] == "retry":
        layers += [middleware.ToolRetryMiddleware(initial_delay=0), middleware.ModelRetryMiddleware(initial_delay=0)]
    if shape["wrap"] == "hooks":
        layers += [middleware.wrap_tool_call(pass_on), middleware.wrap_model_call(name="model")(pass_on)]
    model = ChatOpenAI(model=job["model"], streaming=job["options"]["stream"] == "true")
    return create_agent(model, tools, system_prompt=job["instructions"], middleware=layers, checkpointer=checkpointer)


if __name__ == "__main__":
    service.main(lambda job: graphs.work(build, job, asks=job["shape"]["gate"] == "inside"))
