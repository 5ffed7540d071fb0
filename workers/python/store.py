"""Keeps the state of an SDK that leaves saving to the app: `store=file|memory`."""

import json
import os
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from service import Json, Stop

T = TypeVar("T")


class StateLostError(Exception):
    """A decision has come for a pause that nothing remembers."""


@dataclass(frozen=True)
class Saved(Generic[T]):
    stop: Stop
    state: T


class Store(Generic[T]):
    def __init__(self, job: Json, dump: Callable[[T], object], restore: Callable[[Any], Awaitable[T]]) -> None:
        self._dump, self._restore = dump, restore
        self._kept: Saved[T] | None = None
        on_disk = job["options"]["store"] == "file"
        self._file = Path(os.environ["KILLPOINT_STATE"], f"{job['id']}.json") if on_disk else None

    async def load(self, job: Json) -> Saved[T] | None:
        if self._file and self._file.exists():
            saved = json.loads(self._file.read_bytes())
            return Saved(Stop(**saved["stop"]), await self._restore(saved["state"]))
        if self._kept is None and job["task"] == "resume" and job["decisions"]:
            raise StateLostError("the paused run was not saved")
        return self._kept

    def save(self, stop: Stop, state: T) -> Stop:
        if self._file is None:
            self._kept = Saved(stop, state)
            return stop
        # Renamed into place, so that neither a kill nor a second worker leaves half a file.
        with tempfile.NamedTemporaryFile("w", dir=self._file.parent, delete=False) as draft:
            json.dump({"stop": asdict(stop), "state": self._dump(state)}, draft)
        Path(draft.name).replace(self._file)
        return stop
