"""Sends a Python process's connections to Killpoint, where no sandbox does that.

src/intercept/layers.rs describes the variables and the journal.
"""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import os
import re
import socket
from collections.abc import Callable
from typing import Any


def listed(name: str) -> list[str]:
    return [item for item in os.environ.get(name, "").split(",") if item]


def ports(name: str) -> dict[str, int]:
    return {port: int(door) for port, door in (rule.split("=") for rule in listed(name))}


REMOTE = ports("KILLPOINT_REDIRECT")
LOOPBACK = ports("KILLPOINT_REDIRECT_LOOPBACK")
LEFT_ALONE = listed("KILLPOINT_REDIRECT_EXCEPT")
JOURNAL = os.environ.get("KILLPOINT_REDIRECT_JOURNAL", "")
LOCAL = re.compile(r"|(.*\.)?localhost\.?|(::ffff:)?127(\.\d+){3}|0\.0\.0\.0|::1?")
ADDRESS = re.compile(r"[\d.]+|.*:.*")

# The addresses of hosts that are left alone, as far as the app has looked them up.
resolved: set[str] = set()


def record(line: str) -> None:
    # The journal only improves messages, and the app may have given up the right to write.
    with contextlib.suppress(OSError), open(JOURNAL, "a", encoding="utf-8") as journal:
        journal.write(f"{line}\n")


def name_of(host: str | bytes | None) -> str:
    return os.fsdecode(host or "").lower()


def is_left_alone(name: str) -> bool:
    return name in resolved or any(fnmatch.fnmatchcase(name, pattern) for pattern in LEFT_ALONE)


def stand_in(name: str) -> str | None:
    """An address from the range that is reserved for documentation, unless the name must be resolved."""
    if LOCAL.fullmatch(name) or ADDRESS.fullmatch(name) or is_left_alone(name):
        return None
    address = f"192.0.2.{1 + functools.reduce(lambda total, byte: (total * 31 + byte) % 251, name.encode(), 0)}"
    record(f"name {address} {name}")
    return address


def wrap(owner: object, name: str, around: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **named: Any) -> Any:
        return around(original, *args, **named)

    setattr(owner, name, wrapped)


def get_addresses(
    original: Callable[..., Any], host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
) -> Any:
    name = name_of(host)
    if not flags & socket.AI_NUMERICHOST and (address := stand_in(name)):
        mapped = f"::ffff:{address}" if family == socket.AF_INET6 else address
        return original(mapped, port, family, type, proto, socket.AI_NUMERICHOST)
    found = original(host, port, family, type, proto, flags)
    if is_left_alone(name):
        resolved.update(entry[4][0] for entry in found)
    return found


def get_address(original: Callable[[str], str], host: str) -> str:
    name = name_of(host)
    address = stand_in(name) or original(host)
    if is_left_alone(name):
        resolved.add(address)
    return address


def connect(original: Callable[..., Any], self: socket.socket, address: Any) -> Any:
    if self.family in (socket.AF_INET, socket.AF_INET6) and self.type == socket.SOCK_STREAM:
        name, port = name_of(address[0]), str(address[1])
        rules = LOOPBACK if LOCAL.fullmatch(name) else {} if is_left_alone(name) else REMOTE
        if door := rules.get(port, rules.get("*")):
            record(f"dial {name} {port}")
            address = ("127.0.0.1" if self.family == socket.AF_INET else "::ffff:127.0.0.1", door)
    return original(self, address)


wrap(socket, "getaddrinfo", get_addresses)
wrap(socket, "gethostbyname", get_address)
wrap(socket.socket, "connect", connect)
wrap(socket.socket, "connect_ex", connect)
