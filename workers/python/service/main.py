"""A worker's entry point."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable

from service.app import App
from service.protocol import PROTOCOL
from service.world import World


def main(work: Callable[[App], Awaitable[None]]) -> None:
    """Fetch the job and run `work`, which builds its agent and then awaits `App.serve`."""
    asyncio.run(_run(work))


async def _run(work: Callable[[App], Awaitable[None]]) -> None:
    world = World()
    job = await world.job()
    if job["protocol"] != PROTOCOL:
        await world.abort(f"this worker speaks protocol {PROTOCOL}, not {job['protocol']}")
        return
    try:
        await work(App(world, job))
    except Exception as error:
        # A worker that cannot be set up has tested nothing.
        traceback.print_exc()
        await world.abort(f"{type(error).__name__}: {error}")
