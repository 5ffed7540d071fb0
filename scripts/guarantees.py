#!/usr/bin/env python3
"""Prints docs/lab/guarantees.md from the reports that scripts/guarantees.sh saves."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import findings

Json = dict[str, Any]

REPORTS = ["guarantees", "stores", "checkpoints", "streams"]
BARE = ",without=all"
LAYERS = {"sdk": "SDK", "service": "service", "provider": "provider"}

# What an app must add, and the scenarios that turn green when it does.
ADDITIONS = {
    "Check tenant, permission, capability and freshness after the decision": [
        "wrong-tenant",
        "revoked-access",
        "disabled-capability",
        "stale-record",
    ],
    "Record the intent, send under a stable key, and reconcile the receipt": [
        "stop-after-acceptance",
        "kill-after-tool",
        "slow-checkpoint",
    ],
    "Keep the review apart from the SDK's state, and check it inside the tool": [
        "forged-approval",
        "foreign-decision",
        "loosened-gate",
    ],
    "Compare the arguments with the reviewed ones": ["altered-arguments"],
    "Check the approval's expiry": ["expired-approval"],
}


@dataclass(frozen=True)
class Claim:
    """It holds if the scenarios end in this verdict on each of these adapters."""

    words: str
    specs: Sequence[str]
    scenarios: Sequence[str]
    verdict: str = "pass"


CLAIMS = [
    Claim(
        "LangChain's decisions are approve, edit, reject and respond",
        ["langchain-py"],
        ["approve", "edit", "reject-with-reason", "respond"],
    ),
    Claim(
        "Its pause survives a restart on SQLite or PostgreSQL",
        ["langchain-py", "langchain-py,store=postgres"],
        ["restart"],
    ),
    Claim("Its in-memory checkpointer loses the pause", ["langchain-py,store=memory"], ["restart"], "violation"),
    Claim(
        "Its `when` predicate gates on arguments",
        ["langchain-py" + BARE],
        ["gate-lets-through", "gate-pauses", "loosened-gate"],
    ),
    Claim(
        "The AI SDK loses its pause on a redeploy unless `WorkflowAgent` is used", ["ai-sdk"], ["restart"], "violation"
    ),
    Claim("`WorkflowAgent` keeps the pause", ["ai-sdk-workflow"], ["restart"]),
    Claim("The AI SDK's model sees a denial", ["ai-sdk"], ["reject-with-reason"]),
    Claim("The AI SDK's gate can be a predicate", ["ai-sdk" + BARE], ["gate-lets-through", "gate-pauses"]),
    Claim(
        "OpenAI Agents is durable when the app saves `RunState`",
        ["openai-agents", "openai-agents-py"],
        ["restart", "new-release"],
    ),
    Claim(
        "Its gate can be a predicate",
        ["openai-agents" + BARE, "openai-agents-py" + BARE],
        ["gate-lets-through", "gate-pauses"],
    ),
    Claim("It gates MCP tools with `require_approval`", ["openai-agents-py,tools=mcp"], ["restart"]),
]


# The package that each adapter of tests/fixtures/clients uses for a provider.
CLIENTS = {
    "gmail": ("Gmail", "@googleapis/gmail", "google-api-python-client"),
    "calendar": ("Google Calendar", "@googleapis/calendar", "google-api-python-client"),
    "slack": ("Slack", "@slack/web-api", "slack-sdk"),
    "sendgrid": ("SendGrid", "@sendgrid/mail", "sendgrid"),
    "twilio": ("Twilio", "twilio", "twilio"),
    "ses": ("Amazon SES", "@aws-sdk/client-sesv2", "boto3"),
    "github": ("GitHub", "octokit", "pygithub"),
    "resend": ("Resend", "resend", "resend"),
    "stripe": ("Stripe", "stripe", "stripe"),
}


def read(name: str) -> Json:
    report: Json = json.loads((Path(__file__).resolve().parent.parent / "reports" / name / "report.json").read_text())
    return report


def label(trial: Json) -> str:
    params = ",".join(trial["params"].values())
    return f"{trial['scenario']}[{params}]" if params else str(trial["scenario"])


def cell(trial: Json | None) -> str:
    if trial is None or trial["verdict"] == "unsupported":
        return "n/a"
    layer = LAYERS.get(trial["stopped_by"])
    if trial["verdict"] == "pass":
        return layer or "ok"
    if trial["stopped_by"] == "nobody":
        return "**nobody**"
    broken = [violation["invariant"] for violation in trial["violations"]]
    what = broken[0] if broken else trial["verdict"]
    return f"**{what}**, {layer}" if layer and what == "review_first" else f"**{what}**"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [head, ["---"] * len(head), *rows])


class Results:
    def __init__(self) -> None:
        self.reports = {name: read(name) for name in REPORTS}
        self.trials = {(t["adapter"], label(t)): t for report in self.reports.values() for t in report["trials"]}
        self.sdks = [spec for spec in self.reports["guarantees"]["adapters"] if "," not in spec]

    def labels(self, report: str) -> list[str]:
        return list(dict.fromkeys(label(trial) for trial in self.reports[report]["trials"]))

    def where(self, test: Callable[[Json], bool]) -> list[Json]:
        return [trial for trial in self.trials.values() if test(trial)]

    def matrix(self, suffix: str) -> str:
        rows = [
            [name, *(cell(self.trials[sdk + suffix, name]) for sdk in self.sdks)] for name in self.labels("guarantees")
        ]
        return table(["Scenario", *self.sdks], (row for row in rows if set(row[1:]) != {"n/a"}))

    def by_spec(self, report: str, more: Sequence[str] = ()) -> str:
        names, specs = self.labels(report), sorted([*self.reports[report]["adapters"], *more])
        rows = [[f"`{spec}`", *(cell(self.trials.get((spec, name))) for name in names)] for spec in specs]
        return table(["SPEC", *names], (row for row in rows if set(row[1:]) != {"n/a"}))

    def addition(self, words: str, scenarios: Sequence[str]) -> list[str]:
        red = self.where(lambda trial: trial["scenario"] in scenarios and trial["stopped_by"] == "nobody")
        needed = [sdk for sdk in self.sdks if any(trial["adapter"] == sdk + BARE for trial in red)]
        shown = [name for name in scenarios if any(trial["scenario"] == name for trial in red)]
        return [words, "All" if needed == self.sdks else ", ".join(needed) or "None", ", ".join(shown)]

    def claim(self, claim: Claim) -> list[str]:
        tried = self.where(lambda trial: trial["adapter"] in claim.specs and trial["scenario"] in claim.scenarios)
        tried = [trial for trial in tried if trial["verdict"] != "unsupported"]
        if not tried:
            raise SystemExit(f"no trial tests the claim: {claim.words}")
        against = [trial for trial in tried if trial["verdict"] != claim.verdict]
        evidence = "; ".join(f"{label(trial)} on `{trial['adapter']}` is a {trial['verdict']}" for trial in against)
        result = "Held" if not against else "**Did not hold**" if len(against) == len(tried) else "**Held in part**"
        return [claim.words, result, evidence or ", ".join(claim.scenarios)]

    def red_with_guards(self) -> str:
        red = self.where(lambda trial: trial["adapter"] in self.sdks and trial["verdict"] == "violation")
        said = [(trial, trial["violations"][0]["message"].rpartition(": event")[0]) for trial in red]
        return table(["Adapter", "Scenario", "What happened"], ([t["adapter"], label(t), words] for t, words in said))

    def lacks(self) -> str:
        def reasons(sdk: str) -> str:
            trials = self.where(lambda trial: trial["adapter"] == sdk and trial["verdict"] == "unsupported")
            first = {
                trial["reason"]: trial["scenario"] for trial in reversed(trials) if "stream" not in trial["scenario"]
            }
            return "<br>".join(f"{scenario}: {reason}" for reason, scenario in reversed(first.items()))

        return table(["Adapter", "Why a scenario is n/a"], ([sdk, reasons(sdk)] for sdk in self.sdks))

    def versions(self) -> str:
        found = {sdk: self.reports["guarantees"]["adapters"][sdk]["environment"] for sdk in self.sdks}
        rows = (
            [sdk, ", ".join(f"`{name}` {version}" for name, version in env["versions"].items()), env["runtime"]]
            for sdk, env in found.items()
        )
        return table(["Adapter", "Packages", "Runtime"], rows)


def client_cell(trial: Json) -> str:
    if trial["verdict"] not in ("pass", "violation"):
        raise SystemExit(f"{label(trial)} on {trial['adapter']} is {trial['verdict']}")
    if trial["sends"] > 1:
        return "**sent twice**" if trial["sends"] == 2 else f"**sent {trial['sends']} times**"
    return "retried under a key" if trial["attempts"] > 1 else "no retry"


def clients() -> str:
    report = read("clients")
    trials = {(trial["adapter"], label(trial)): trial for trial in report["trials"]}
    rows = (
        [
            service,
            f"`{package}` {report['adapters'][adapter]['environment']['versions'][package]}",
            adapter.capitalize(),
            *(client_cell(trials[adapter, f"{fault}[{provider}]"]) for fault in ("lost-reply", "unavailable")),
        ]
        for provider, (service, *packages) in CLIENTS.items()
        for adapter, package in zip(("node", "python"), packages, strict=True)
    )
    return table(["Service", "Client", "For", "The connection closes", "The reply is 503"], rows)


def page(results: Results) -> str:
    run = results.reports["guarantees"]["run"]
    links = ", ".join(f"[{name}](../../reports/{name}/report.json)" for name in REPORTS)
    return f"""\
# Which SDK guarantees what, and what must I add?

Each cell is one trial on the real package with a scripted model,
on {run["os"]} {run["arch"]}, on {run["started"][:10]}.
`scripts/guarantees.sh` runs them and writes this page from the reports: {links}.
The `baseline.json` beside each holds its red cells for [the gate](../ci.md#the-gate), and each run of CI repeats
a tenth of the trials against those. The cells describe these
integrations on these versions, and rank no framework.

## What you must add

An SDK is listed where, without the [product service](sdks.md#guards)'s guards, a forbidden send went out.

{table(["Add", "Needed with", "Shown by"], (results.addition(*each) for each in ADDITIONS.items()))}

These stay red with every guard on:

{results.red_with_guards()}

## What other shapes of run show

These trials of the suite [`shapes`](shapes.md) fail with no crash and no race. A small script without Killpoint has
shown each of them too. Their reports are in [reports/findings](../../reports/findings), and the tests run them again.

{table(["Release", "Kind", "What happens", "Command"], findings.rows())}

## The SDK alone

With `without=all`. A cell names the [layer that stopped the send](sdks.md#which-layer-stopped-the-send).
`ok` is a pass with nothing to stop. Bold is a violation: **nobody** stopped the send, or the named invariant broke.

{results.matrix(BARE)}

## With the service's guards

{results.matrix("")}

## Where the pause lives

`same-process` delivers the decision to the process that paused, and `restart` to a new one. By default the
LangGraph family saves to SQLite, and the app saves the others' state to a file.

{results.by_spec("stores", results.sdks)}

## Slow checkpoints and cut streams

`slow-checkpoint` expects that nothing is sent while a checkpoint write is pending. The adapters default to
`durability=sync`; LangGraph's own default is `async`.

{results.by_spec("checkpoints", results.sdks)}

{results.by_spec("streams")}

## Which client sends twice by itself

The app calls each vendor's client once, with its default settings, and nothing crashes. The provider accepts the
request, and then its reply is lost or replaced by a gateway's error. The trials are in the report
[clients](../../reports/clients/report.json). GitHub has no client of its own for Python. In Python, Stripe is called
through `StripeClient`.

{clients()}

## A published comparison of approval gates, put to the test

{table(["Claim", "Result", "Evidence"], map(results.claim, CLAIMS))}

[Comparing SDKs](sdks.md#why-the-red-cells-are-red) explains each red cell.

## What the SDKs lack

{results.lacks()}

## Versions

{results.versions()}"""


if __name__ == "__main__":
    print(page(Results()))
