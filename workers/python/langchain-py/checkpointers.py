"""`store=sqlite|postgres|memory`: LangGraph's own checkpointers, with a mark before each write."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from service.app import App

P = ParamSpec("P")
T = TypeVar("T")


@asynccontextmanager
async def open_checkpointer(app: App) -> AsyncIterator[BaseCheckpointSaver[str]]:
    async with _open(app.job["options"]["store"]) as saver:
        for method in ("aput", "aput_writes"):
            setattr(saver, method, _marked(app, getattr(saver, method)))
        yield saver


@asynccontextmanager
async def _open(store: str) -> AsyncIterator[BaseCheckpointSaver[str]]:
    if store == "memory":
        yield InMemorySaver()
    elif store == "sqlite":
        path = Path(os.environ["KILLPOINT_STATE"], "checkpoints.sqlite")
        async with AsyncSqliteSaver.from_conn_string(str(path)) as sqlite:
            yield sqlite
    else:
        # The driver is slow to load, and the other stores do without it.
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver  # noqa: PLC0415

        async with AsyncPostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as postgres:
            await postgres.setup()
            yield postgres


def _marked(app: App, write: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    # LangGraph reads the method's signature, which `wraps` keeps.
    @wraps(write)
    async def marked(*args: P.args, **kwargs: P.kwargs) -> T:
        await app.world.mark("checkpoint", {})
        return await write(*args, **kwargs)

    return marked
