"""Fits a Python process into a trial. Python loads this file from PYTHONPATH as it starts.

src/intercept/layers.rs describes the variables.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import ssl
import sys

from killpoint_timers import ACCESS, HOOKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(__file__)


def trust_the_authority(authority: str) -> None:
    """SSL_CERT_FILE does not reach a client that brings its own list."""
    original = ssl.SSLContext.load_verify_locations

    def load(self: ssl.SSLContext, *args: str | None, **named: str | None) -> None:
        original(self, *args, **named)
        original(self, authority)

    ssl.SSLContext.load_verify_locations = load  # type: ignore[method-assign, assignment]


def keep_compiled_packages() -> None:
    """A trial's writes do not last, so a package that was installed uncompiled would be compiled in each."""
    loaders = sys.modules["_frozen_importlib_external"]
    original = loaders.cache_from_source

    def place(source: str, *args: object, **named: object) -> str:
        usual: str = original(source, *args, **named)
        return f"{HERE}/compiled/{usual}" if "site-packages" in usual and not ACCESS(usual, os.F_OK) else usual

    loaders.cache_from_source = place  # type: ignore[attr-defined]


def spare_the_download(tiktoken: Any) -> None:
    """tiktoken fetches its vocabulary and checks the hash, so no stub will do. With none cached, a byte is a token."""
    read, load = tiktoken.read_file, tiktoken.load_tiktoken_bpe

    def read_here(path: str) -> Any:
        if path.startswith("https://openaipublic."):
            raise ConnectionRefusedError(path)
        return read(path)

    def load_or_count_bytes(*args: object, **named: object) -> Any:
        try:
            return load(*args, **named)
        except ConnectionRefusedError:
            return {bytes([byte]): byte for byte in range(256)}

    tiktoken.read_file, tiktoken.load_tiktoken_bpe = read_here, load_or_count_bytes


def run_the_hidden_one() -> None:
    """Python loads only the first `sitecustomize`, and the app or the system may have its own."""
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != HERE])
    if spec and spec.loader:
        module = importlib.util.module_from_spec(spec)
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


keep_compiled_packages()
HOOKS["tiktoken.load"] = spare_the_download
if "KILLPOINT_AUTHORITY" in os.environ:
    trust_the_authority(os.environ["KILLPOINT_AUTHORITY"])
if "KILLPOINT_REDIRECT" in os.environ:
    importlib.import_module("killpoint_redirect")
run_the_hidden_one()
