"""Turns a Python process that has only just begun into a stand-in for a fork of a warm parent.

Python loads this file from PYTHONPATH, so it does not matter how the process was started. The stand-in asks the
controller at KILLPOINT_WARM, in src/runtime/warm.rs, which hands the connection on to killpoint_parent.py. Unless a
child of that answers, the process goes on as it would have.

The stand-in's name tells the clock what it does: `kp:`, and its child's id once it has one.
"""

from __future__ import annotations

import importlib.machinery
import marshal
import os
import sys

import killpoint_lesson

TYPE_CHECKING = False  # Importing these would cost every start some milliseconds.
if TYPE_CHECKING:
    import signal
    import socket
else:
    import _signal as signal
    import _socket as socket

HERE = os.path.dirname(__file__)
# The interpreter or the C library reads these before any import, so a parent must have been started with them.
READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "TZ", "HOME", "SSL_", "OPENSSL_", "GLIBC_")
# Processes that differ in one of these are not of one kind either.
OURS = ("KILLPOINT_AUTHORITY", "KILLPOINT_WARM_HOOK")
FORWARDED = ("HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM", "WINCH")


def command() -> tuple[list[str], str] | None:
    """The interpreter's flags and the module or script, if the command has one of those two forms."""
    words: list[str] = getattr(sys, "orig_argv", [])
    if len(words) <= len(sys.argv) or sys.flags.inspect:
        return None
    *flags, target = words[1 : len(words) - len(sys.argv) + 1]
    if sys.argv[0] == "-m":
        if not flags or not flags[-1].startswith("-") or not flags[-1].endswith("m"):
            return None
        # It may be the last of several letters, as in `-um`.
        return [*flags[:-1], *([] if flags[-1] == "-m" else [flags[-1][:-1]])], target
    is_source = os.path.isfile(target) and not target.endswith((".pyc", ".pyz", ".zip", ".pex"))
    return (flags, target) if is_source and "-x" not in flags else None


def can_stand_in(hooks: str) -> bool:
    """A child would have neither further files, nor a terminal, nor a group of its own, nor the app's own hook."""
    own = [path for path in sys.path if path != hooks and not f"{path}/".startswith(killpoint_lesson.installed())]
    return (
        len(os.listdir("/proc/self/fd")) == 4
        and not any(map(os.isatty, range(3)))
        and os.getpgrp() != os.getpid()
        and not importlib.machinery.PathFinder.find_spec("sitecustomize", own)
    )


def kind(flags: list[str], target: str, hooks: str) -> bytes:
    """What processes must have in common to be forked alike. It is also how their parents are started."""
    # The folder may be reached through a trial's own copy. The file must stay the link that marks a `venv`.
    folder, name = os.path.split(sys.executable)
    variables = {name: value for name, value in os.environ.items() if name.startswith(READ_AT_START + OURS)}
    variables["PYTHONPATH"] = hooks
    pairs = [f"{name}={value}" for name, value in sorted(variables.items())]
    words = [os.path.basename(target), *pairs, "", os.path.join(os.path.realpath(folder), name), *flags]
    return b"\0".join(map(os.fsencode, words))


def rename(name: bytes) -> None:
    with open("/proc/self/comm", "wb", buffering=0) as file:
        file.write(name)


def send(link: socket.socket, message: bytes) -> None:
    link.sendall(len(message).to_bytes(4, "big") + message)


def hear(link: socket.socket) -> tuple[bytes, int]:
    said = link.recv(5, socket.MSG_WAITALL)
    return said[:1], int.from_bytes(said[1:], "big", signed=True)


def ask_parent(link: socket.socket, target: str, name: bytes, is_wanted: bool) -> None:
    prefixes = {key: getattr(sys, key) for key in ("executable", "prefix", "exec_prefix", "orig_argv")}
    request = (is_wanted, os.getpid(), name, os.getcwd(), dict(os.environ), target, sys.argv, sys.path, prefixes)
    send(link, marshal.dumps(request))


def hand_over(link: socket.socket) -> None:
    """Not before there is a child: a busy parent would keep the log open after a kill."""
    spaces = [os.open(f"/proc/self/ns/{space}", os.O_RDONLY) for space in ("mnt", "net", "ipc")]
    files = b"".join(file.to_bytes(4, sys.byteorder) for file in (0, 1, 2, *spaces))
    try:
        link.sendmsg([b"f"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, files)])
    finally:
        for space in spaces:
            os.close(space)


def stand_in(link: socket.socket, child: int) -> None:
    """Ends as the child does. Out of the group, it passes on only the signals that were sent to it alone."""
    try:
        for name in FORWARDED:
            signal.signal(getattr(signal, f"SIG{name}"), lambda number, _: os.kill(child, number))
        os.setpgid(0, 0)
        # Whoever reads the child's output must see its end when the child closes it.
        os.closerange(0, 3)
        rename(b"kp:%d" % child)
        link.sendall(b"g")
        while True:
            try:
                word, status = hear(link)
                break
            except ProcessLookupError:  # A signal came as the child ended.
                pass
        if word == b"x" and status >= 0:
            os._exit(status)
        if word == b"x" and -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
    finally:
        os.kill(os.getpid(), signal.SIGKILL)
        os._exit(1)


def ask(address: str, flags: list[str], target: str, hooks: str) -> str:
    """Returns only if this process must run the app itself: with the file of its lesson, if it is to write one."""
    with open("/proc/self/comm", "rb") as file:
        name = file.read().rstrip(b"\n")
    link = socket.socket(socket.AF_UNIX)
    try:
        rename(b"kp:")
        link.connect(f"\0{address}")
        send(link, kind(flags, target, hooks))
        role, size = hear(link)
        lesson = os.fsdecode(link.recv(size, socket.MSG_WAITALL)) if size else ""
        if role in (b"f", b"p"):
            ask_parent(link, target, name, is_wanted=role == b"f")
        if role == b"f" and hear(link)[0] == b"r":
            hand_over(link)
            word, child = hear(link)
            if word == b"j":
                stand_in(link, child)
        return lesson
    finally:
        link.close()
        rename(name)


def main() -> None:
    sys.path[:] = [path for path in sys.path if path != HERE]
    hooks, found, lesson = os.path.dirname(os.environ.get("KILLPOINT_AUTHORITY", "")), command(), ""
    try:
        if found and can_stand_in(hooks):
            lesson = ask(os.environ["KILLPOINT_WARM"], *found, hooks)
    except (OSError, KeyError):
        pass
    # Python loads only the first file of this name.
    if spec := importlib.machinery.PathFinder.find_spec("sitecustomize"):
        module = sys.modules["sitecustomize"] = killpoint_lesson.BOOTSTRAP.module_from_spec(spec)
        spec.loader.exec_module(module)  # type: ignore[union-attr]
    if lesson:
        killpoint_lesson.Learner(lesson).begin(is_fresh=True)


main()
