"""The parent behind `--fork`: imports the modules in its arguments, then forks one child for each client.

Stdin is a listening socket. A client sends its three streams and its namespaces with a length, then that many
bytes of fields joined by NUL: its process group, its folder, a count, that many arguments, and the names and
values of its variables. The child says `join` once it is in the group, and runs when the client
answers `go`. The parent sends the child's exit code, which is negative for a signal.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import resource
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
import traceback
from typing import NamedTuple

# A value that holds one of these belongs to one worker or trial, and no import may see it.
PRIVATE = ("KILLPOINT_URL", "KILLPOINT_TOKEN", "KILLPOINT_STATE", "DATABASE_URL")
# Linux's limit on file locks marks the processes of one worker. src/process/tree.rs explains it.
RLIMIT_LOCKS = 10
MARK = 1 << 30
# The capabilities that it takes to enter a namespace: CAP_SYS_CHROOT and CAP_SYS_ADMIN.
MOVING = 1 << 18 | 1 << 21


class Request(NamedTuple):
    streams: list[int]
    group: int
    folder: str
    args: list[str]
    env: dict[str, str]


def receive(client: socket.socket) -> Request | None:
    """The client's request, or None if it was killed before it had sent it all."""
    streams: list[int] = []
    with contextlib.suppress(OSError):
        head, streams, _, _ = socket.recv_fds(client, 4, 6)
        size = int.from_bytes(head, "big")
        body = b""
        while len(body) < size and (more := client.recv(size - len(body))):
            body += more
        if len(streams) >= 3 and len(body) == size:
            group, folder, count, *rest = map(os.fsdecode, body.split(b"\0"))
            args, pairs = rest[: int(count)], rest[int(count) :]
            return Request(streams, int(group), folder, args, dict(zip(pairs[::2], pairs[1::2], strict=True)))
    close(streams)
    return None


def close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def adopt(env: dict[str, str], request: Request) -> None:
    """Looks like a fresh interpreter that was started with these variables."""
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    script = request.args[0]
    sys.path[0] = request.folder if script == "-m" else os.path.dirname(os.path.realpath(script))


def preload(modules: list[str], request: Request) -> str | None:
    """Imports under the variables that all workers share, such as those that turn tracing off.

    Returns what went wrong, if anything.
    """
    private = [value for name in PRIVATE if (value := request.env.get(name))]
    adopt({name: value for name, value in request.env.items() if not any(part in value for part in private)}, request)
    gc.disable()
    try:
        for module in modules:
            with contextlib.suppress(ImportError) if module.endswith("?") else contextlib.nullcontext():
                importlib.import_module(module.removesuffix("?"))
    except (Exception, SystemExit):  # Each worker reports it, since the parent has no log
        return f"--fork cannot import the adapter's `preload`:\n{traceback.format_exc()}"
    finally:
        # Otherwise each child's collector would walk, and so copy, everything that was imported.
        gc.freeze()
        gc.enable()
    if threading.active_count() > 1:
        return "--fork cannot be used: importing the adapter's `preload` starts a thread, which a child would lack"
    return None


def join(client: socket.socket, request: Request) -> None:
    """Moves the child from the parent's guarded group into the worker's.

    A kill of the worker's group that came before the move has missed the child. It has not missed the
    client, so an answer after the move proves that there was none.
    """
    if sys.platform == "linux":
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(RLIMIT_LOCKS, (MARK + request.group, resource.getrlimit(RLIMIT_LOCKS)[1]))
    with contextlib.suppress(OSError), client:
        os.setpgid(0, request.group)
        client.sendall(b"join")
        if client.recv(2):
            return
    os._exit(1)


def enter(namespaces: list[int]) -> None:
    """Moves the child from the parent's sandbox into its trial's, and gives up the right to move again."""
    if os.fstat(namespaces[0]).st_ino == os.stat("/proc/self/ns/mnt").st_ino:
        return
    libc = ctypes.CDLL(None, use_errno=True)
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    failed = any(libc.setns(namespace, 0) for namespace in namespaces) or libc.capget(header, sets)
    sets[:3] = [each & ~MOVING for each in sets[:3]]
    if failed or libc.capset(header, sets):
        raise OSError(ctypes.get_errno(), "a forked worker cannot enter its trial's sandbox")


def report(clients: dict[int, socket.socket]) -> None:
    """Reaps at once, since the controller waits until a killed worker's group is empty."""
    while clients:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return
        if client := clients.pop(pid, None):
            with contextlib.suppress(OSError), client:
                client.sendall(os.waitstatus_to_exitcode(status).to_bytes(4, "big", signed=True))


def serve(modules: list[str]) -> tuple[Request, str | None]:
    """Returns only in a child, with its request and the reason why it cannot run, if there is one."""
    listener = socket.socket(fileno=os.dup(0))
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    clients: dict[int, socket.socket] = {}
    problem, is_loaded = None, False
    while True:
        ready, _, _ = select.select([listener, woken], [], [])
        if woken in ready:
            woken.recv(4096)
            report(clients)
        if listener not in ready:
            continue
        client, _ = listener.accept()
        request = receive(client)
        if request is None:
            client.close()
            continue
        if not is_loaded:
            problem, is_loaded = preload(modules, request), True
            signal.set_wakeup_fd(waker.fileno())
            signal.signal(signal.SIGCHLD, lambda *_: None)
        if pid := os.fork():
            clients[pid] = client
            close(request.streams)
            continue
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for inherited in (listener, woken, waker, *clients.values()):
            inherited.close()
        for target, stream in enumerate(request.streams[:3]):
            os.dup2(stream, target)
        if namespaces := request.streams[3:]:
            enter(namespaces)
        close(request.streams)
        join(client, request)
        return request, problem


def main() -> None:
    request, problem = serve(sys.argv[1:])
    if problem:
        sys.exit(problem)
    os.chdir(request.folder)
    adopt(request.env, request)
    if attach := getattr(ctypes.CDLL(None), "killpoint_attach", None):  # The preloaded library, where there is one
        attach()
    if authority := request.env.get("KILLPOINT_AUTHORITY"):  # The hook that a fresh interpreter would have loaded
        sys.path.append(os.path.dirname(authority))
        runpy.run_path(os.path.join(sys.path[-1], "sitecustomize.py"))
    if request.args[0] == "-m":
        sys.argv = request.args[1:]
        runpy.run_module(request.args[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = request.args
        runpy.run_path(os.path.abspath(request.args[0]), run_name="__main__")


if __name__ == "__main__":
    main()
