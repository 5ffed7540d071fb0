"""Tells Killpoint's clock of the timers inside an event loop or a scheduler.

From outside, a loop that ticks shows only its next tick, and the timers behind that one would fire late.
preload/timers.c is the other half.
"""

from __future__ import annotations

import importlib.machinery
import os
import sys
import time
from _thread import _local
from collections.abc import Callable, Sequence
from types import ModuleType

TYPE_CHECKING = False  # Importing `typing` would cost every process some milliseconds.
if TYPE_CHECKING:
    from typing import Any


class Thread(_local):
    def __init__(self) -> None:
        self.handles: list[Any] = []
        self.next_is_idle_tick = False


thread = Thread()

# Taken ahead, since `langgraph dev` replaces it with one that raises an error inside an event loop.
ACCESS = os.access


def tell(key: int, seconds: float) -> None:
    """No time clears the timer."""
    ACCESS(f"killpoint-timer {key} {int(min(seconds, 1e9) * 1e9)}", os.F_OK)


def listing(set_timer: Callable[..., Any]) -> Callable[..., Any]:
    def wrapped(loop: Any, *args: Any, **named: Any) -> Any:
        handle, now, live = set_timer(loop, *args, **named), loop.time(), []
        # uvloop's handles cannot be made to say when they are cancelled.
        for earlier in thread.handles:
            if earlier.cancelled() or earlier.when() <= now:
                tell(id(earlier), 0)
            else:
                live.append(earlier)
        if hasattr(handle, "when") and not thread.next_is_idle_tick:
            live.append(handle)
            tell(id(handle), handle.when() - now)
        else:
            tell(0, 0)
        thread.handles, thread.next_is_idle_tick = live, False
        return handle

    return wrapped


def hook_asyncio(module: Any) -> None:
    module.BaseEventLoop.call_at = listing(module.BaseEventLoop.call_at)


def hook_uvloop(module: Any) -> None:
    module.Loop.call_later = listing(module.Loop.call_later)


def hook_uvicorn(module: Any) -> None:
    """Its tick, ten times a second, is no timer of the app's. Each must do the chores of the ticks left out."""
    on_tick = module.Server.on_tick

    async def wrapped(server: Any, counter: int) -> Any:
        should_exit = await on_tick(server, 0)
        thread.next_is_idle_tick = not should_exit
        return should_exit

    module.Server.on_tick = wrapped


def hook_apscheduler(module: Any) -> None:
    """It waits only for its next job, and drops one that is a second late."""
    process_jobs = module.BaseScheduler._process_jobs
    told: dict[int, float] = {}

    def wrapped(scheduler: Any) -> Any:
        wait = process_jobs(scheduler)
        try:
            jobs = scheduler.get_jobs()
        except Exception:  # A store that is down is the scheduler's to deal with.
            return wait
        for job in jobs:
            key, due = hash(job.id), job.next_run_time.timestamp() if job.next_run_time else 0
            if told.get(key) != due:
                told[key] = due
                tell(key, due - time.time())
        return wait

    module.BaseScheduler._process_jobs = wrapped


HOOKS: dict[str, Callable[[Any], None]] = {
    "asyncio.base_events": hook_asyncio,
    "uvloop": hook_uvloop,
    "uvicorn.server": hook_uvicorn,
    "apscheduler.schedulers.base": hook_apscheduler,
}


class Finder:
    """Hooks each of those modules if the app imports it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in HOOKS else None
        if not spec or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return None
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_hook(module: ModuleType) -> None:
            run(module)
            hook(name)

        loader.exec_module = run_and_hook
        return spec


def hook(name: str) -> None:
    try:  # noqa: SIM105
        HOOKS[name](sys.modules[name])
    except (KeyError, AttributeError):  # It is not imported yet, or is a release with other parts.
        pass


for imported in HOOKS:
    hook(imported)
sys.meta_path.insert(0, Finder())
