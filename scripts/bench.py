#!/usr/bin/env python3
"""Measures Killpoint's speed on this machine. docs/performance.md has the method. Linux only."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PYTHON_ADAPTERS = ["langchain-py", "openai-agents-py", "pydantic-ai"]
APPROVAL_SCENARIOS = 7
LARGE_REPEAT = 2858
OUTBOX = Path(__file__).parent.parent / "tests/fixtures/outbox/python"
UVICORN = Path(__file__).parent.parent / "tests/fixtures/timers/asyncio"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    """Of the process and everything that it started."""
    own_cpu: float
    peak_mib: float


def measure(command: Sequence[str], expected: Sequence[int] = (0,)) -> Cost:
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        # Left unreaped for a moment, because only /proc tells its own CPU time from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - began
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        own_cpu = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in expected:
            log.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, own_cpu, usage.ru_maxrss / 1024)


def side_by_side(
    commands: dict[str, list[str]], rounds: int, exits: Mapping[str, Sequence[int]] | None = None
) -> dict[str, Cost]:
    """Runs the commands in turn, so that a drift in the machine's speed hits them alike."""
    runs = [
        {name: measure(command, (exits or {}).get(name, (0,))) for name, command in commands.items()}
        for _ in range(rounds)
    ]
    medians = {}
    for name in commands:
        costs = [run[name] for run in runs]
        times = [cost.seconds for cost in costs]
        cost = medians[name] = Cost(
            statistics.median(times),
            statistics.median(cost.cpu for cost in costs),
            statistics.median(cost.own_cpu for cost in costs),
            max(cost.peak_mib for cost in costs),
        )
        print(f"  {name}: {cost.seconds:.2f} s ({min(times):.2f} to {max(times):.2f}), {cost.cpu:.2f} s of CPU")
    return medians


def repeat_trials(source: Path, target: Path, shard: int, shards: int) -> None:
    """Writes one shard of a long run, in which each trial of a real report is repeated."""
    header = json.loads(source.read_text())
    trials = header.pop("trials")
    header["run"] |= {"repeat": LARGE_REPEAT, "shard": f"{shard}/{shards}"}
    with target.open("w") as file:
        file.write(json.dumps(header)[:-1] + ', "trials": [')
        for place in range(shard - 1, len(trials) * LARGE_REPEAT, shards):
            trial = trials[place // LARGE_REPEAT] | {"repeat": place % LARGE_REPEAT}
            file.write(("\n" if place < shards else ",\n") + json.dumps(trial, separators=(",", ":")))
        file.write("]}")


@dataclass(frozen=True)
class Bench:
    binary: str
    out: str
    rounds: int
    baseline: str | None
    other: str | None
    servers: list[str]
    """The flags for three servers: one that sends inline, one with an outbox, and one that gets stuck."""

    def run(self, *args: str) -> list[str]:
        return [self.binary, "run", "approval", "--quiet", "--out", self.out, *args]

    def with_other(self, command: list[str]) -> dict[str, list[str]]:
        return {"this build": command} | ({"other build": [self.other, *command[1:]]} if self.other else {})

    def matrix(self) -> None:
        commands = {"all cores": self.run(), "one job": self.run("--jobs", "1")}
        measure(self.run())
        if self.baseline:
            commands["baseline"] = shlex.split(self.baseline)
        if self.other:
            commands["other build"] = [self.other, *self.run()[1:]]
            measure(commands["other build"])
        costs = side_by_side(commands, self.rounds)
        fast, serial = costs["all cores"], costs["one job"]
        print(f"  parallelism: {serial.seconds / fast.seconds:.2f}x")
        if self.baseline:
            print(f"  cheaper workers: {costs['baseline'].seconds / serial.seconds:.2f}x")
            print(f"  against the baseline: {costs['baseline'].seconds / fast.seconds:.2f}x")
        if self.other:
            print(f"  time against the other build: {fast.seconds / costs['other build'].seconds:.2f}x")
        print(f"  controller's share of CPU: {fast.own_cpu / fast.cpu:.1%}")

    def sandbox(self) -> None:
        """The difference is smaller than the machine's drift, so it is taken within each round, in both orders."""
        measure(self.run())
        times, cpus = [], []
        for _ in range(self.rounds):
            first, bare, again, last = (measure(self.run(*["--no-sandbox"] * count)) for count in (0, 1, 1, 0))
            times.append((first.seconds + last.seconds) / (bare.seconds + again.seconds) - 1)
            cpus.append((first.cpu + last.cpu) / (bare.cpu + again.cpu) - 1)
        spread = f"{min(times):.1%} to {max(times):.1%}"
        print(f"  the sandbox adds {statistics.median(times):.1%} ({spread}), and {statistics.median(cpus):.1%} of CPU")

    def fork(self) -> None:
        adapters = [word for name in PYTHON_ADAPTERS for word in ("--adapter", name)]
        measure(self.run(*adapters, "--fork", "--scenario", "approve"))
        costs = side_by_side({"fresh": self.run(*adapters), "forked": self.run(*adapters, "--fork")}, self.rounds)
        print(f"  forking: {costs['fresh'].seconds / costs['forked'].seconds:.2f}x")

    def trials(self) -> None:
        costs = side_by_side(self.with_other(self.run("--adapter", "reference", "--repeat", "143")), self.rounds)
        for name, cost in costs.items():
            print(f"  {name}: {143 * APPROVAL_SCENARIOS / cost.seconds:.0f} trials a second")

    def explore(self) -> None:
        searches = {
            "server": ["standard", *shlex.split(self.servers[0])],
            "ai-sdk": ["approval", "--adapter", "ai-sdk", "--depth", "2", "--trials", "60"],
        }
        for app, words in searches.items():
            commands = self.with_other([self.binary, "explore", "--scenario", "approve", "--quiet", *words])
            commands = {
                f"{app}, {name}": [*command, "--out", f"{self.out}/{app}, {name}"] for name, command in commands.items()
            }
            # A search that its budget cuts short exits 3.
            for name, cost in side_by_side(commands, self.rounds, dict.fromkeys(commands, (0, 3))).items():
                total = json.loads(Path(self.out, name, "report.json").read_text())["coverage"]["searches"][0]["total"]
                tried = sum(total.get(result, 0) for result in ("clean", "violation", "inconclusive", "infeasible"))
                print(f"  {name}: {tried} schedules, {tried / cost.seconds:.2f} a second")

    def scale(self) -> None:
        trials = {"small": 143 * APPROVAL_SCENARIOS, "large": 1430 * APPROVAL_SCENARIOS}
        commands = {
            name: self.run("--adapter", "reference", "--repeat", str(count // APPROVAL_SCENARIOS))
            for name, count in trials.items()
        }
        costs = side_by_side({**commands, "verify": [self.binary, "verify", self.out]}, self.rounds)
        for name, count in trials.items():
            cost = costs[name]
            print(f"  {count} trials: {count / cost.seconds:.0f} a second, peak {cost.peak_mib:.0f} MiB")
        print(f"  ten times the trials: {costs['large'].seconds / costs['small'].seconds:.2f}x the time")

    def clock(self) -> None:
        standard = [self.binary, "run", "standard", "--quiet", "--out", self.out]
        apps = zip(("inline", "outbox", "stuck"), self.servers, strict=True)
        commands = {name: [*standard, *shlex.split(flags)] for name, flags in apps}
        commands["uvicorn"] = [*standard, "--adapter", str(UVICORN)]
        for name in ("inline", "uvicorn"):
            measure([*commands[name], "--scenario", "approve"])
        costs = side_by_side(commands, self.rounds, {"stuck": (1,)})
        plain = costs.pop("inline")
        for name, cost in costs.items():
            print(f"  {name} against inline: {cost.seconds / plain.seconds:.2f}x, {cost.cpu / plain.cpu:.2f}x the CPU")

    def reports(self) -> None:
        measure(self.run("--adapter", "reference"))
        one, two, whole = (Path(self.out, name) for name in ("1.json", "2.json", "whole"))
        for shard, file in enumerate((one, two), 1):
            repeat_trials(Path(self.out, "report.json"), file, shard, 2)
        size = (one.stat().st_size + two.stat().st_size) >> 20
        print(f"  {LARGE_REPEAT * APPROVAL_SCENARIOS} trials in {size} MiB")
        commands: list[list[str | Path]] = [
            ["merge", one, two, "--out", whole],
            ["show", whole],
            ["diff", whole, whole],
        ]
        for words in commands:
            cost = measure([self.binary, *map(str, words)])
            print(f"  {words[0]}: {cost.cpu:.1f} s of CPU, peak {cost.peak_mib:.0f} MiB")

    def refusals(self) -> None:
        report, scenario = Path(self.out, "large.json"), Path(self.out, "long.toml")
        with report.open("w") as file:
            file.truncate(9 << 30)
        scenario.write_text("workload = 'invoice-reminder'\n" + "[[step]]\ndo='start'\n" * 50_000)
        for name, words in {"9 GiB": ["show", str(report)], "50,000 steps": ["list", str(scenario)]}.items():
            cost = measure([self.binary, *words], expected=(2,))
            print(f"  {name}: {cost.cpu:.2f} s of CPU, peak {cost.peak_mib:.0f} MiB")


MEASURES: dict[str, Callable[[Bench], None]] = {
    "matrix": Bench.matrix,
    "sandbox": Bench.sandbox,
    "fork": Bench.fork,
    "trials": Bench.trials,
    "explore": Bench.explore,
    "scale": Bench.scale,
    "clock": Bench.clock,
    "reports": Bench.reports,
    "refusals": Bench.refusals,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="|".join(MEASURES), help="default: all")
    parser.add_argument("--binary", default="target/release/killpoint")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--baseline", metavar="COMMAND", help="another way to run the 21 trials, already warm")
    parser.add_argument("--other", metavar="BINARY", help="another build of Killpoint, to run beside this one")
    parser.add_argument(
        "--servers",
        nargs=3,
        metavar=("INLINE", "OUTBOX", "STUCK"),
        default=[f"--adapter '{OUTBOX},{option}'" for option in ("design=inline", "design=outbox", "flaw=stuck")],
        help="the flags that choose each of three servers",
    )
    args = parser.parse_args()
    if unknown := set(args.measures) - set(MEASURES):
        parser.error(f"unknown measure: {', '.join(sorted(unknown))}")
    if not Path(args.binary).is_file():
        parser.error(f"there is no {args.binary}: run `cargo build --release`")
    with tempfile.TemporaryDirectory() as out:
        for name in args.measures or MEASURES:
            print(name)
            MEASURES[name](Bench(args.binary, out, args.rounds, args.baseline, args.other, args.servers))


if __name__ == "__main__":
    main()
