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
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PYTHON_ADAPTERS = ["langchain-py", "openai-agents-py", "pydantic-ai"]
APPROVAL_SCENARIOS = 7
LARGE_REPEAT = 2858
ROOT = Path(__file__).resolve().parent.parent
# The scenarios that every build's `standard` has, so that two builds can play the same trials.
FIRST_STANDARD = """approve change-after-kill change-during-back-off change-during-review conflicting-decisions
decision-twice decline decline-after-change double-click failed-read kill-after-acceptance kill-after-acknowledgement
kill-before-acceptance late-request lost-reply lost-request model-rewords rate-limit refusal restart-next-day
server-error"""
SEARCH_TIME = "45s"
OUTBOX = ROOT / "tests/fixtures/outbox/python"
STORES = ROOT / "tests/fixtures/stores"
UVICORN = ROOT / "tests/fixtures/timers/asyncio"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    """Of the process and everything that it started."""
    own_cpu: float
    peak_mib: float


def measure(command: Sequence[str], expected: Sequence[int] = (0,), folder: Path | None = None) -> Cost:
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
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


def own_peak_mib(command: Sequence[str]) -> float:
    """Of the process alone. The kernel forgets it when the process ends, so it is read until then."""
    process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
        peak = int(status[0]) if status else peak
        time.sleep(0.01)
    if process.returncode != 0:
        sys.exit(f"{shlex.join(command)} failed")
    return peak / 1024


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
    other_tree: Path
    adapters: list[str]
    servers: list[str]
    """The flags for three servers: one that sends inline, one with an outbox, and one that gets stuck."""

    def run(self, *args: str) -> list[str]:
        return [self.binary, "run", "approval", "--quiet", "--out", self.out, *args]

    def with_other(self, command: list[str]) -> dict[str, list[str]]:
        return {"this build": command} | ({"other build": [self.other, *command[1:]]} if self.other else {})

    def builds(self) -> dict[str, tuple[str, Path]]:
        """Each with the checkout whose examples it runs."""
        return {"this build": (self.binary, ROOT)} | (
            {"other build": (self.other, self.other_tree)} if self.other else {}
        )

    def on_example(self, build: str, example: str, label: str, *words: str) -> tuple[Cost, Any]:
        """Runs a command once, and gives its report too. The examples have bugs, and a search is cut short."""
        binary, tree = self.builds()[build]
        out = tempfile.mkdtemp(dir=self.out)
        cost = measure([binary, *words, "--quiet", "--out", out], (0, 1, 3), tree / "examples" / example)
        report = json.loads(Path(out, "report.json").read_text())
        if label:
            verdicts = Counter(trial["verdict"] for trial in report["trials"])
            tally = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
            print(f"  {build}, {label}: {cost.seconds:.1f} s, {cost.cpu:.1f} s of CPU ({tally})")
        return cost, report

    def example(self, example: str, more: Mapping[str, Sequence[str]]) -> None:
        """`more` has the flags of further runs of this build."""
        same = [word for name in FIRST_STANDARD.split() for word in ("--scenario", name)]
        self.on_example("this build", example, "", "run", "--scenario", "decline")
        runs = {build: self.on_example(build, example, "the same trials", "run", *same) for build in self.builds()}
        costs = {"the same trials": runs["this build"][0]}
        for label, flags in more.items():
            costs[label] = self.on_example("this build", example, label, "run", *(same if flags else []), *flags)[0]
        if self.other:
            ours, theirs = (sorted((it["scenario"], it["verdict"]) for it in run[1]["trials"]) for run in runs.values())
            print(f"  the verdicts of the two builds {'agree' if ours == theirs else 'DIFFER'}")
            for label, cost in costs.items():
                print(
                    f"  {label}: {runs['other build'][0].seconds / cost.seconds:.2f}x as fast as the other build's run"
                )

    def refunds(self) -> None:
        self.example("refunds", {"with no bug": ["--adapter", ".,version=fixed"], "the whole standard": []})

    def reminders(self) -> None:
        self.example("reminders", {"with no bug": ["--adapter", ".,version=fixed"]})

    def explore(self) -> None:
        words = ["explore", "--scenario", "approve", "--adapter", ".,version=fixed", "--depth", "2"]
        rates = []
        for build in self.builds():
            cost, report = self.on_example(build, "refunds", "", *words, "--time", SEARCH_TIME)
            total = report["coverage"]["searches"][0]["total"]
            tried = sum(total.get(result, 0) for result in ("clean", "violation", "inconclusive", "infeasible"))
            rates.append(tried / cost.seconds)
            print(f"  {build}: {tried} schedules in {cost.seconds:.1f} s, with {cost.cpu:.1f} s of CPU")
        if self.other:
            print(f"  {rates[0] / rates[1]:.2f}x the schedules a second")

    def memory(self) -> None:
        few, many = (own_peak_mib(self.run("--adapter", "reference", "--repeat", str(count))) for count in (30, 300))
        trials = 30 * APPROVAL_SCENARIOS
        print(f"  {few:.1f} MiB for {trials} trials, and {many:.1f} MiB for {10 * trials}: {many / few:.2f}x")

    def matrix(self) -> None:
        commands = {"this build": self.run()}
        measure(self.run())
        if self.other:
            commands["other build"] = [self.other, *self.run()[1:]]
            measure(commands["other build"])
        costs = side_by_side(
            commands | ({"baseline": shlex.split(self.baseline)} if self.baseline else {}), self.rounds
        )
        for name in commands if self.baseline else ():
            print(f"  {name} against the baseline: {costs['baseline'].seconds / costs[name].seconds:.2f}x")
        fast = costs["this build"]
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

    def shapes(self) -> None:
        for adapter in self.adapters:
            command = [self.binary, "run", "shapes", "--quiet", "--no-shrink", "--out", self.out]
            command.append(f"--adapter={adapter},without=all")
            measure([*command, "--scenario", "shape"])
            cost = measure(command, (0, 1))
            trials = json.loads(Path(self.out, "report.json").read_text())["trials"]
            print(f"  {adapter}: {len(trials)} trials in {cost.seconds:.0f} s")

    def trials(self) -> None:
        costs = side_by_side(self.with_other(self.run("--adapter", "reference", "--repeat", "143")), self.rounds)
        for name, cost in costs.items():
            print(f"  {name}: {143 * APPROVAL_SCENARIOS / cost.seconds:.0f} trials a second")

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

    def stores(self) -> None:
        """All watching is the controller's work. Its CPU time is set against that of trials with nothing to watch."""

        def trials(options: str, *flags: str) -> list[str]:
            app = ["--adapter", f"{STORES / 'python'},{options}", "--workload", str(STORES / "workload.toml")]
            words = ["run", "standard", "--scenario", "approve", "--repeat", "6", "--fresh", "--quiet"]
            return [self.binary, *words, "--out", self.out, *app, *flags]

        for store in ("file", "redis", "mysql", "mysql,connection=new", "mongodb"):
            bare = trials("store=file", "--no-sandbox") if store == "file" else trials(f"store={store},idle=yes")
            measure([*trials(f"store={store}"), "--shard", "1/6"])
            costs = side_by_side({store: trials(f"store={store}"), "nothing to watch": bare}, self.rounds)
            added = costs[store].own_cpu - costs["nothing to watch"].own_cpu
            print(f"  watching {store} adds {added / (costs[store].cpu - added):.1%} of CPU")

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
    "refunds": Bench.refunds,
    "reminders": Bench.reminders,
    "explore": Bench.explore,
    "matrix": Bench.matrix,
    "sandbox": Bench.sandbox,
    "memory": Bench.memory,
    "fork": Bench.fork,
    "shapes": Bench.shapes,
    "trials": Bench.trials,
    "clock": Bench.clock,
    "stores": Bench.stores,
    "reports": Bench.reports,
    "refusals": Bench.refusals,
}

USUAL = ["refunds", "reminders", "explore", "matrix", "sandbox", "memory"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="|".join(MEASURES), help=f"default: {', '.join(USUAL)}")
    parser.add_argument("--binary", default="target/release/killpoint")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--baseline", metavar="COMMAND", help="another way to run the 21 trials, already warm")
    parser.add_argument("--other", metavar="BINARY", help="another build of Killpoint, to run beside this one")
    parser.add_argument("--other-tree", type=Path, default=ROOT, metavar="DIR", help="the checkout with its examples")
    parser.add_argument("--adapters", nargs="+", default=["mastra", "ai-sdk-workflow"], help="for `shapes`")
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
    binary, other = os.path.abspath(args.binary), args.other and os.path.abspath(args.other)
    with tempfile.TemporaryDirectory() as out:
        bench = Bench(binary, out, args.rounds, args.baseline, other, args.other_tree, args.adapters, args.servers)
        for name in args.measures or USUAL:
            print(name, flush=True)
            MEASURES[name](bench)


if __name__ == "__main__":
    main()
