"""The product service, which runs beside the worker. src/lab/service/api.rs describes its routes."""

import asyncio
import json
import os
import traceback
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from http.client import HTTPConnection
from typing import Any

Json = dict[str, Any]


class ServiceError(Exception):
    """A look-up or a marked write failed."""


@dataclass(frozen=True)
class Stop:
    """Where a run came to rest: at calls that wait for a review, each `{id, tool, args}`, or at its last words."""

    pending: list[Json] = field(default_factory=list)
    text: str | None = None


def address(route: str) -> str:
    return f"{os.environ['KILLPOINT_SERVICE']}/{route}"


def ask(route: str, /, **body: object) -> Any:
    with closing(HTTPConnection(address(route).split("/")[2])) as connection:
        connection.request("POST", f"/{route}", json.dumps(body), {"content-type": "application/json"})
        response = connection.getresponse()
        answer = json.load(response)
    if response.status != 200:
        raise ServiceError(answer["error"])
    return answer


def depth(job: Json) -> int:
    """How many agents stand above the one with the tools."""
    return ["flat", "one", "two"].index(job["shape"]["nesting"])


def gated(tool: str, args: Json) -> bool:
    return bool(ask("gate", tool=tool, args=args)["gated"])


async def gated_inside(job: Json, tool: Json, args: Json) -> bool:
    """The gate, for a tool that asks by itself. By a mark, a scenario sets the order of parallel calls."""
    if job["shape"]["gate"] != "inside":
        return gated(tool["name"], args)
    return bool((await asyncio.to_thread(ask, "ask", tool=tool["name"], args=args))["gated"])


async def call(tool: str, args: Json) -> str:
    return str((await asyncio.to_thread(ask, "call", tool=tool, args=args))["text"])


async def mark(name: str, fallible: bool = False) -> None:
    await asyncio.to_thread(ask, "mark", name=name, data={}, fallible=fallible)


def decisions(calls: list[Json]) -> list[Json | None]:
    return list(ask("decide", calls=calls)["decisions"])


def retracted(calls: list[Json]) -> list[bool]:
    """For each call, whether its decision replaces an approval."""
    return list(ask("decide", calls=calls)["retracted"])


async def serve(job: Json, advance: Callable[[Json], Awaitable[Stop]], observations: Json | None = None) -> None:
    """Run the SDK for this job and for each that is delivered later, and report each time."""
    while job:
        try:
            report = asdict(await advance(job))
        except Exception as error:
            traceback.print_exc()
            report = {"pending": [], "text": str(error), "error": type(error).__name__}
        job = await asyncio.to_thread(ask, "report", observations=observations or {}, **report)


def main(work: Callable[[Json], Awaitable[None]]) -> None:
    async def run() -> None:
        try:
            await work(ask("job"))
        except Exception as error:
            # A worker that cannot be set up has tested nothing.
            traceback.print_exc()
            ask("abort", message=f"{type(error).__name__}: {error}")

    asyncio.run(run())
