#!/usr/bin/env python3
"""Writes lockfiles/programs/PLATFORM/PACKAGE-VERSION.txt: each package that a program needs, with its hash.

Usage: scripts/lock-programs.py PLATFORM PACKAGE=VERSION...
It needs micromamba. Run it whenever a version in src/runtime/tools.rs changes.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# The oldest systems that the pinned Node supports.
SETTINGS = {"CONDA_OVERRIDE_GLIBC": "2.28", "CONDA_OVERRIDE_OSX": "13.5", "MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY": "false"}


def main() -> None:
    platform, *programs = sys.argv[1:]
    folder = Path(__file__).parent.parent / "lockfiles/programs" / platform
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as root:
        for program in programs:
            package, version = program.split("=")
            command = ["micromamba", "create", "--dry-run", "--json", "--no-rc"]
            command += ["--root-prefix", root, "--name", "lock"]
            command += ["--platform", platform, "--channel", "conda-forge", f"{package}=={version}"]
            command += ["pgvector"] if package == "postgresql" else []
            plan = json.loads(subprocess.check_output(command, env=os.environ | SETTINGS))
            lines = [f"{each['subdir']}/{each['fn']}#{each['sha256']}\n" for each in plan["actions"]["LINK"]]
            (folder / f"{package}-{version}.txt").write_text("".join(sorted(lines)))


if __name__ == "__main__":
    main()
