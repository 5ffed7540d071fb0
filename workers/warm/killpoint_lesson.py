"""A lesson: what the processes of one kind import, in a file to which each of them adds lines.

| Line | Says |
|---|---|
| `import MODULE` | It is a dependency, and was imported |
| `own MODULE` | It is the app's |
| `value VARIABLE DIGEST` | A process had this value. `.` stands for its folder |
| `varies VARIABLE` | The app sets it, or a parent was asked for another value than its own |
| `unsafe MODULE` | A parent could not import it and stay fit to be forked |
| `never` | No parent can serve this kind |
"""

from __future__ import annotations

import os
import site
import sys
from io import FileIO
from os import getcwd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# Every import that runs a module's code goes through this function, whichever finder has found the module.
BOOTSTRAP = sys.modules["_frozen_importlib"]
LOAD: Callable[[ModuleSpec], ModuleType] = BOOTSTRAP._load_unlocked
FOLDER = "."


def installed() -> tuple[str, ...]:
    """The folders of the standard library and of packages, each with a slash at its end."""
    folders = [os.path.dirname(os.__file__), *site.getsitepackages(), site.USER_SITE]
    folders += [path for path in sys.path if path.endswith("/lib-dynload")]
    return tuple(f"{form}/" for folder in folders if folder for form in (folder, os.path.realpath(folder)))


def installed_from_files(folders: tuple[str, ...]) -> set[str]:
    """The top modules of packages that did not come from a registry. The app may be one, as after `pip install .`."""
    found: set[str] = set()
    for folder in set(filter(os.path.isdir, folders)):
        for about in (folder + name for name in os.listdir(folder) if name.endswith(".dist-info")):
            # conda builds every package from files.
            if "file:" in read(f"{about}/direct_url.json") and "conda" not in read(f"{about}/INSTALLER"):
                found.update(line.split("/")[0].split(".")[0] for line in read(f"{about}/RECORD").splitlines())
    return found


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def digest(value: str) -> str:
    """The same in every process, unlike `hash`."""
    return str(int.from_bytes(os.fsencode(value), "big") % (2**61 - 1))


class Learner:
    """It runs inside the app's imports. An app may replace `os.getcwd` or `open`, so it keeps the real functions."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.known: set[str] = set()
        self.folders = installed()
        self.own = installed_from_files(self.folders)
        # How many dependencies are being imported, and the lines that are written once there is none.
        self.depth = 0
        self.lines: list[str] = []
        self.variables: dict[str, str] = {}

    def write(self, lines: list[str]) -> None:
        new = [line for line in dict.fromkeys(lines) if line not in self.known]
        self.known.update(new)
        try:
            if new:
                with FileIO(self.path, "ab") as file:
                    file.write("".join(f"{line}\n" for line in new).encode(errors="replace"))
        except OSError:  # The app may have given up the right to write.
            pass

    def begin(self, is_fresh: bool) -> None:
        self.variables = self.look()
        if is_fresh:
            self.write([f"value {name} {digest(value)}" for name, value in self.variables.items()])
        BOOTSTRAP._load_unlocked = self.load  # type: ignore[attr-defined]

    def look(self) -> dict[str, str]:
        try:
            return {**os.environ, FOLDER: getcwd()}
        except OSError:
            return dict(os.environ)

    def is_dependency(self, spec: ModuleSpec) -> bool:
        places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
        is_installed = any(place in ("built-in", "frozen") or place.startswith(self.folders) for place in places)
        return is_installed and spec.name.partition(".")[0] not in self.own

    def load(self, spec: ModuleSpec) -> ModuleType:
        if not self.is_dependency(spec):
            # Some dependencies make up modules that have no file.
            if spec.has_location or spec.submodule_search_locations:
                self.write([f"own {spec.name}"])
            return LOAD(spec)
        if not self.depth:
            now = self.look()
            self.write([f"varies {name}" for name, _ in now.items() ^ self.variables.items()])
        line, lines = f"import {spec.name}", self.lines
        lines.append(line)
        self.depth += 1
        try:
            module = LOAD(spec)
        except BaseException:
            lines[:] = [other for other in lines if other != line]
            raise
        finally:
            self.depth -= 1
            if not self.depth:
                self.lines, self.variables = [], self.look()
                self.write(lines)
        return module
