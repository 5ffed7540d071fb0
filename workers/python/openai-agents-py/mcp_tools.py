"""An MCP server that holds the product's tools, in a child process, and the SDK's connection to it.

It speaks HTTP: the stdio client starts its server in a new session, where a kill of the worker would miss it.
"""

import asyncio
import multiprocessing
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from agents.mcp import MCPServerStreamableHttp
from mcp import types
from mcp.server.lowlevel import Server

from service.app import App, LookupFailedError
from service.protocol import Job, Json
from service.world import World

# The SDK's default of 5 s would abandon a call that the controller holds.
_CALL_SECONDS = 600
_RESULTS = "killpoint/results"


class _Connection(MCPServerStreamableHttp):
    """Brings the server's results to the worker, which reports the outcome."""

    def __init__(self, app: App, port: int) -> None:
        super().__init__(
            {"url": f"http://127.0.0.1:{port}/mcp", "timeout": _CALL_SECONDS},
            name="product",
            cache_tools_list=True,
            client_session_timeout_seconds=_CALL_SECONDS,
            # `require_approval` is not shown the arguments, so any gate is a gate on the whole tool.
            require_approval={tool["name"]: "always" if tool["gate"] else "never" for tool in app.job["tools"]},
        )
        self._app = app
        # Requests on separate connections would reach the server in any order.
        self._in_order = asyncio.Lock()

    async def call_tool(self, tool_name: str, arguments: Json | None, meta: Json | None = None) -> types.CallToolResult:
        async with self._in_order:
            reply = await super().call_tool(tool_name, arguments, meta)
        for operation, ending in (reply.meta or {}).get(_RESULTS, {}).items():
            self._app.note(operation, ending)
        return reply


@asynccontextmanager
async def connect(app: App) -> AsyncIterator[MCPServerStreamableHttp]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Forked, because a fresh interpreter would spend seconds on imports.
        child = multiprocessing.get_context("fork").Process(target=_serve, args=(app.job, listener))
        child.start()
        port = listener.getsockname()[1]
    try:
        async with _Connection(app, port) as connection:
            yield connection
    finally:
        child.kill()
        child.join()


def _serve(job: Job, listener: socket.socket) -> None:
    app = App(World(), job)
    tools = [
        types.Tool(name=tool["name"], description=tool["description"], input_schema=tool["parameters"])
        for tool in job["tools"]
    ]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        app.results.clear()
        try:
            text, failed = await app.call(params.name, params.arguments or {}), False
        except LookupFailedError as error:
            text, failed = str(error), True
        content = types.TextContent(type="text", text=text)
        return types.CallToolResult(content=[content], is_error=failed, _meta={_RESULTS: dict(app.results)})

    server: Server[Any] = Server("product", on_list_tools=list_tools, on_call_tool=call_tool)
    web = server.streamable_http_app(json_response=True, stateless_http=True)
    uvicorn.Server(uvicorn.Config(web, log_level="warning", ws="none")).run([listener])
