"""LangGraph: a model node and a `ToolNode`, whose tools each call `interrupt` before they act."""

from typing import Any

from langchain_core.tools import BaseTool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import RetryPolicy

import graphs
import service
from service import Json


async def pass_on(request: Any, handler: Any) -> Any:
    return await handler(request)


def build(job: Json, tools: list[BaseTool], checkpointer: Any) -> graphs.Graph:
    model = ChatOpenAI(model=job["model"], streaming=job["options"]["stream"] == "true").bind_tools(tools)

    async def think(state: MessagesState) -> Json:
        return {"messages": [await model.ainvoke([("system", job["instructions"]), *state["messages"]])]}

    wrap = job["shape"]["wrap"]
    act = ToolNode(tools, awrap_tool_call=pass_on if wrap == "hooks" else None)
    graph = StateGraph(MessagesState).add_node("model", think)
    graph.add_node("tools", act, retry_policy=RetryPolicy(initial_interval=0) if wrap == "retry" else None)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer)


if __name__ == "__main__":
    service.main(lambda job: graphs.work(build, job, asks=True))
