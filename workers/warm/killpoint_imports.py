"""Imports a lesson's dependencies in a parent, and notices each import that a fork would not do justice to."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import os
import socket
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from killpoint_lesson import BOOTSTRAP, FOLDER, LOAD, Learner, digest

# These change the standard library under the modules that are imported after them.
PATCHERS = ("gevent.monkey", "eventlet")
# It keeps the folder, and each child corrects that.
KEEPS_FOLDER = "multiprocessing.process"


class Unsafe(BaseException):
    """Ends the import of a module and of all that import it. The parent is replaced afterwards."""


def lowest_free_file() -> int:
    file = os.dup(0)
    os.close(file)
    return file


def threads() -> int:
    return os.stat("/proc/self/task").st_nlink


def threads_after_a_fork() -> int:
    """Some libraries, such as NumPy's OpenBLAS, end their threads at a fork and start them again when needed."""
    os.waitpid(os.fork() or os._exit(0), 0)
    return threads()


class Imports:
    def __init__(self, learner: Learner, tell: Callable[[str], None]) -> None:
        self.learner, self.tell = learner, tell
        self.read = 0
        self.waiting: list[str] = []
        self.own: set[str] = set()
        self.unsafe: set[str] = set()
        self.values: dict[str, str] = {}
        self.varying: set[str] = set()
        # The variables under which modules are imported, and those of them that some import has read.
        self.variables: dict[str, str] = {}
        self.consulted: set[str] = set()
        self.stack: list[str] = []
        self.is_spoilt = self.is_hopeless = False
        self.watch(type(os.environ), "__getitem__", lambda _, name: self.consult(os.fsdecode(name)))
        self.watch(os, "getcwd", lambda: None if self.stack[-1] == KEEPS_FOLDER else self.consult(FOLDER))
        for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
            self.watch(owner, name, lambda *_, **__: self.refuse("uses the network"))

    def watch(self, owner: object, name: str, notice: Callable[..., object]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def watched(*args: Any, **named: Any) -> Any:
            if self.stack:
                notice(*args, **named)
            return original(*args, **named)

        setattr(owner, name, watched)

    def consult(self, name: str) -> None:
        self.consulted.add(name)
        if name in self.varying:
            self.refuse("reads the current folder" if name == FOLDER else f"reads {name}")

    def refuse(self, why: str | None = None) -> None:
        if why and not self.is_unsafe(self.stack[-1]):
            self.tell(f"`{self.stack[-1]}` {why} when it is imported, so each process imports it afresh")
        self.blame(self.stack)
        raise Unsafe

    def blame(self, modules: list[str]) -> None:
        self.is_spoilt = True
        self.unsafe.update(modules)
        self.learner.write([f"unsafe {module}" for module in modules])

    def give_up(self, why: str) -> None:
        self.is_hopeless = True
        self.tell(f"{why}, so its Python processes start fresh")
        self.learner.write(["never"])

    def is_unsafe(self, module: str) -> bool:
        return bool(module) and (module in self.unsafe or self.is_unsafe(module.rpartition(".")[0]))

    def find_spec(self, name: str, *_: object) -> None:
        if self.stack and name in self.own:
            self.refuse(f"imports the app's `{name}`")

    def load(self, spec: ModuleSpec) -> ModuleType:
        if not self.stack and spec.name in self.own:
            raise Unsafe
        if self.is_unsafe(spec.name) or (spec.has_location and not self.learner.is_dependency(spec)):
            self.refuse()
        had_threads, had_files = threads(), lowest_free_file()
        self.stack.append(spec.name)
        try:
            module = LOAD(spec)
            if threads() > had_threads and threads_after_a_fork() > had_threads:
                self.refuse("starts a thread")
            if lowest_free_file() > had_files:
                self.refuse("opens a file or a socket")
            return module
        finally:
            self.stack.pop()

    def study(self) -> None:
        with open(self.learner.path, "rb") as file:
            file.seek(self.read)
            news = file.read()
        news = news[: news.rfind(b"\n") + 1]
        self.read += len(news)
        for line in news.decode(errors="replace").splitlines():
            self.learner.known.add(line)
            word, name, value, *_ = *line.split(" "), "", ""
            if word == "import" and not name.endswith("__main__"):
                self.waiting.append(name)
            elif word == "own":
                self.own.add(name)
            elif word == "unsafe":
                self.unsafe.add(name)
            elif word == "varies" or (word == "value" and self.values.setdefault(name, value) != value):
                self.varying.add(name)
            self.is_hopeless |= word == "never"

    def catch_up(self, variables: dict[str, str]) -> None:
        """Afterwards, a process with these variables may be forked unless the parent is spoilt or hopeless."""
        self.study()
        differing = {name for name, _ in variables.items() ^ self.variables.items()}
        differing |= {name for name, value in variables.items() if self.values.get(name) not in (None, digest(value))}
        self.varying |= differing
        if self.is_hopeless:
            return
        if stale := self.consulted & self.varying:
            self.is_spoilt = True
            self.learner.write([f"varies {name}" for name in stale])
        elif patchers := [name for name in PATCHERS if name in self.waiting]:
            self.give_up(f"the app uses `{patchers[0]}`, which must come before other imports")
        elif shadowed := self.own & sys.modules.keys():
            self.give_up(f"the app has a module of its own named `{min(shadowed)}`")
        elif self.waiting:
            self.import_all()

    def import_all(self) -> None:
        gc.disable()
        sys.meta_path.insert(0, self)
        BOOTSTRAP._load_unlocked = self.load  # type: ignore[attr-defined]
        for name in self.waiting:
            try:
                if name not in sys.modules and not self.is_unsafe(name):
                    importlib.import_module(name)
            except BaseException as error:
                # A module that was never found has left nothing behind.
                if not isinstance(error, ModuleNotFoundError) or not f"{name}.".startswith(f"{error.name}."):
                    self.blame([name])
        self.waiting.clear()
        BOOTSTRAP._load_unlocked = LOAD  # type: ignore[attr-defined]
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(self)
        # Otherwise each child's collector would walk, and so copy, everything that was imported.
        gc.freeze()
        gc.enable()
