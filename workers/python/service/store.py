"""Keeps the state of an SDK that leaves saving to the app: `store=file|memory`."""

import json
import os
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from service.app import App, Stop

_FORMAT = 1

T = TypeVar("T")


class StateLostError(Exception):
    """A decision has come for a pause that nothing remembers."""


@dataclass(frozen=True)
class Saved(Generic[T]):
    stop: Stop
    state: T


class Store(Generic[T]):
    def __init__(self, app: App, dump: Callable[[T], object], restore: Callable[[Any], Awaitable[T]]) -> None:
        self._app = app
        self._dump = dump
        self._restore = restore
        self._kept: Saved[T] | None = None
        on_disk = app.job["options"]["store"] == "file"
        self._file = Path(os.environ["KILLPOINT_STATE"], f"{app.job['id']}.json") if on_disk else None

    async def advance(
        self, start: Callable[[], Awaitable[Saved[T]]], resume: Callable[[Saved[T]], Awaitable[Saved[T]]]
    ) -> Stop:
        """Start the run, or resume it if it is paused, and save where it stops."""
        before = await self._load()
        if before is None:
            if self._app.job["task"] == "resume" and self._app.job["decisions"]:
                raise StateLostError("the paused run was not saved")
            after = await start()
        else:
            after = await resume(before) if before.stop.pending else before
        # Writing an unchanged state back could undo the progress of another worker.
        if after is not before:
            self._save(after)
        return after.stop

    async def _load(self) -> Saved[T] | None:
        if self._file is None or not self._file.exists():
            return self._kept
        saved = json.loads(self._file.read_bytes())
        if saved["format"] != _FORMAT:
            raise ValueError(f"{self._file.name} has format {saved['format']}, not {_FORMAT}")
        return Saved(Stop(**saved["stop"]), await self._restore(saved["state"]))

    def _save(self, saved: Saved[T]) -> None:
        if self._file is None:
            self._kept = saved
            return
        # Renamed into place, so that neither a kill nor a second worker leaves half a file.
        with tempfile.NamedTemporaryFile("w", dir=self._file.parent, delete=False) as draft:
            json.dump({"format": _FORMAT, "stop": asdict(saved.stop), "state": self._dump(saved.state)}, draft)
        Path(draft.name).replace(self._file)
