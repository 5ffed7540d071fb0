"""A warm parent: imports the dependencies in a lesson, and forks a child for each stand-in.

Stdin is a socket from the controller, which passes connections of stand-ins over it and hears notes for the user.
sitecustomize.py is the stand-in. It sends a request, and its streams and namespaces when the child says `r`. The child
says `j` and its id once it has taken the stand-in's place, and runs when that answers. The parent sends `x` and the
child's exit code, which is negative for a signal.
"""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import importlib.machinery
import marshal
import os
import resource
import runpy
import select
import signal
import socket
import sys
from types import ModuleType
from typing import Any, NamedTuple

from killpoint_imports import KEEPS_FOLDER, Imports
from killpoint_lesson import FOLDER, Learner, read

# A parent that an import has spoilt starts another, which leaves that import out.
GENERATIONS = 5
# With these, a program that an import runs would join one trial.
PRIVATE = ("KILLPOINT_PAGE", "KILLPOINT_INHERIT", "KILLPOINT_WARM")
# The capabilities that it takes to enter a namespace: CAP_SYS_CHROOT and CAP_SYS_ADMIN.
MOVING = 1 << 18 | 1 << 21
# All of Linux's. One of them marks the processes of a worker: src/sandbox/process/tree.rs explains it.
LIMITS = range(16)
LIBC = ctypes.CDLL(None, use_errno=True)


class Request(NamedTuple):
    is_wanted: bool
    """Otherwise the parent is only to get ready."""
    process: int
    name: bytes
    folder: str
    variables: dict[str, str]
    target: str
    argv: list[str]
    path: list[str]
    attributes: dict[str, Any]


def traits(process: int) -> list[str]:
    """What a process inherits, and a child cannot simply take over."""
    status = dict(line.partition(":")[::2] for line in read(f"/proc/{process}/status").splitlines())
    # The C library keeps the signals after 31 for itself, and `posix_spawn` leaves them ignored.
    signals = [str(int(status.get(name, "0"), 16) % 2**31) for name in ("SigBlk", "SigIgn")]
    return [status.get(name, "") for name in ("Umask", "Uid", "Gid", "Groups")] + signals


def say(link: socket.socket, word: bytes, number: int) -> None:
    link.sendall(word + number.to_bytes(4, "big", signed=True), socket.MSG_NOSIGNAL)


def receive(link: socket.socket) -> Request | None:
    """None if the stand-in was killed before it had sent it all."""
    with contextlib.suppress(OSError, EOFError, ValueError):
        size = int.from_bytes(link.recv(4, socket.MSG_WAITALL), "big")
        return Request._make(marshal.loads(link.recv(size, socket.MSG_WAITALL)))
    return None


class Parent:
    def __init__(self, lesson: str, generation: int) -> None:
        self.successor = [sys.executable, *sys.orig_argv[1:-1], str(generation + 1)], dict(os.environ)
        self.is_last = generation + 1 == GENERATIONS
        self.controller = socket.socket(fileno=os.dup(0))
        self.traits = traits(os.getpid())
        self.learner = Learner(lesson)
        self.imports = Imports(self.learner, self.tell)
        # The variables before any import has set some.
        self.variables: dict[str, str] = {}
        self.children: dict[int, socket.socket] = {}
        self.ended: list[socket.socket] = []
        self.woken, self.waker = socket.socketpair()
        self.waker.setblocking(False)
        signal.set_wakeup_fd(self.waker.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, self.reap)

    def tell(self, note: str) -> None:
        self.controller.sendall(f"{note}\n".encode(errors="replace"))

    def reap(self, *_: object) -> None:
        """Also in the middle of an import, since the controller waits until a killed worker's group is empty."""
        for child in list(self.children):
            with contextlib.suppress(OSError, KeyError):
                found, status = os.waitpid(child, os.WNOHANG)
                if found:
                    self.ended.append(self.children.pop(child))
                    say(self.ended[-1], b"x", os.waitstatus_to_exitcode(status))

    def wait(self) -> socket.socket | None:
        """The next stand-in, if that is the news. A child dies with its stand-in."""
        while self.ended:
            self.ended.pop().close()
        links, poll = {link.fileno(): child for child, link in list(self.children.items())}, select.poll()
        for file in links:
            poll.register(file, select.POLLRDHUP)
        for source in (self.woken, self.controller):
            if source.fileno() >= 0:
                poll.register(source, select.POLLIN)
        for file, _ in poll.poll():
            if file == self.woken.fileno():
                self.woken.recv(4096)
            elif file == self.controller.fileno():
                _, files, _, _ = socket.recv_fds(self.controller, 1, 1)
                os.set_inheritable(files[0] if files else os._exit(0), False)
                os.set_blocking(files[0], True)
                return socket.socket(fileno=files[0])
            elif links[file] in self.children:
                with contextlib.suppress(OSError):
                    os.kill(links[file], signal.SIGKILL)
        return None

    def is_fit_for(self, request: Request) -> bool:
        variables = {**request.variables, FOLDER: request.folder}
        if not self.variables:
            self.variables = {name: value for name, value in request.variables.items() if name not in PRIVATE}
            os.environ.clear()
            os.environ.update(self.variables)
            sys.argv[:] = request.argv
            self.imports.variables = variables
            with contextlib.suppress(OSError):
                os.chdir(request.folder)
        self.imports.catch_up(variables)
        if self.imports.is_spoilt and self.is_last:
            self.imports.give_up("too many of the app's dependencies cannot be imported ahead")
        if self.imports.is_spoilt or self.imports.is_hopeless:
            self.retire()
            return False
        return request.is_wanted and traits(request.process) == self.traits

    def retire(self) -> None:
        """It stays only to report on its children."""
        if not self.imports.is_hopeless:
            os.posix_spawn(sys.executable, *self.successor)
        self.controller.close()
        os.dup2(self.woken.fileno(), 0)

    def serve(self) -> tuple[socket.socket, Request]:
        """Returns only in a child."""
        while self.children or self.controller.fileno() >= 0:
            if not (link := self.wait()):
                continue
            request = receive(link)
            if request and self.is_fit_for(request):
                if not (child := os.fork()):
                    return link, request
                self.children[child] = link
                self.reap()
            else:
                link.close()
        os._exit(0)

    def leave(self, request: Request) -> None:
        """Forgets in a child that it was the parent."""
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for link in (self.controller, self.woken, self.waker, *self.children.values(), *self.ended):
            link.close()
        by_imports = {name: value for name, value in os.environ.items() if self.variables.get(name) != value}
        os.environ.clear()
        os.environ.update(request.variables | by_imports)
        # What a hook starts may well be a part of the app.
        os.environ.pop("KILLPOINT_WARM_HOOK", None)


def enter(namespaces: list[int]) -> None:
    """Moves the child from the parent's sandbox into its trial's, and gives up the right to move again."""
    if os.fstat(namespaces[0]).st_ino == os.stat("/proc/self/ns/mnt").st_ino:
        return
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    failed = any(LIBC.setns(namespace, 0) for namespace in namespaces) or LIBC.capget(header, sets)
    sets[:3] = [each & ~MOVING for each in sets[:3]]
    if failed or LIBC.capset(header, sets):
        raise OSError(ctypes.get_errno(), "cannot enter the trial's sandbox")


def take_over(link: socket.socket, request: Request) -> None:
    """Takes the stand-in's place, or else ends, upon which the stand-in runs the app itself.

    A kill of the worker that came before the move has missed the child. It has not missed the stand-in, so an answer
    after the move proves that there was none.
    """
    with contextlib.suppress(OSError, ValueError), link:
        say(link, b"r", 0)
        _, files, _, _ = socket.recv_fds(link, 1, 6)
        for target, stream in zip(range(3), files[:3], strict=True):
            os.dup2(stream, target)
        enter(files[3:])
        for file in files:
            os.close(file)
        os.chdir(request.folder)
        for limit in LIMITS:
            resource.setrlimit(limit, resource.prlimit(request.process, limit))
        os.setpgid(0, os.getpgid(request.process))
        LIBC.prctl(15, request.name, 0, 0, 0)  # PR_SET_NAME
        LIBC.killpoint_attach()
        say(link, b"j", os.getpid())
        if link.recv(1):
            return
    os._exit(1)


def run(request: Request) -> None:
    """Does what the stand-in's interpreter would have done next."""
    is_module = request.argv[0] == "-m"
    first = request.folder if is_module else os.path.dirname(os.path.realpath(request.target))
    sys.path[:] = request.path if getattr(sys.flags, "safe_path", False) else [first, *request.path]
    sys.argv[:] = request.argv
    vars(sys).update(request.attributes)
    for module, name, value in ((KEEPS_FOLDER, "ORIGINAL_DIR", request.folder), ("tempfile", "tempdir", None)):
        if module in sys.modules:
            setattr(sys.modules[module], name, value)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    if "__mp_main__" in sys.modules:
        sys.modules["__mp_main__"] = main
    if is_module:
        runpy._run_module_as_main(request.target)  # type: ignore[attr-defined]
        return
    main.__file__ = os.path.join(request.folder, request.target)
    loader = main.__loader__ = importlib.machinery.SourceFileLoader("__main__", main.__file__)
    exec(loader.source_to_code(loader.get_data(main.__file__), main.__file__), vars(main))


def main() -> None:
    parent = Parent(sys.argv[1], int(sys.argv[2]))
    link, request = parent.serve()
    parent.leave(request)
    take_over(link, request)
    parent.learner.begin(is_fresh=False)
    run(request)


if __name__ == "__main__":
    # Its functions are still running when the app has taken the name.
    THIS = sys.modules["__main__"]
    main()
