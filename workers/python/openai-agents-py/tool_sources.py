"""`tools=local|mcp`: the job's tools as function tools, or behind an MCP server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from inspect import Parameter, Signature
from typing import Any

from agents import Agent, FunctionTool, RunContextWrapper, function_tool

from service.app import App
from service.protocol import Json, Tool


@asynccontextmanager
async def equip(app: App, agent: Agent[None]) -> AsyncIterator[None]:
    if app.job["options"]["tools"] == "local":
        agent.tools = [_function_tool(app, tool) for tool in app.job["tools"]]
        yield
        return
    # MCP is slow to load, and local tools do without it.
    from mcp_tools import connect  # noqa: PLC0415

    async with connect(app) as server:
        agent.mcp_servers = [server]
        yield


def _function_tool(app: App, tool: Tool) -> FunctionTool:
    async def run(**args: object) -> str:
        return await app.call(tool["name"], {name: value for name, value in args.items() if value is not None})

    async def needs_approval(_context: RunContextWrapper[None], args: Json, _call_id: str) -> bool:
        return app.needs_review(tool["name"], args)

    # A bare `FunctionTool` takes a schema, but only `function_tool` has the SDK's handling of errors,
    # and that reads a signature.
    names = tool["parameters"].get("properties", {})
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Any) for name in names]
    vars(run)["__signature__"] = Signature(parameters)
    built = function_tool(
        run,
        name_override=tool["name"],
        description_override=tool["description"],
        strict_mode=False,
        needs_approval=needs_approval,
    )
    built.params_json_schema = tool["parameters"]
    return built
