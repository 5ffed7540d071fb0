"""The part of docs/guarantees.md that lists what the suite `shapes` has found, from the reports in reports/findings."""

import json
from pathlib import Path

# By adapter and shape: the package at fault, whether it is a bug, and what happens.
RAW_ARGUMENTS = (
    "langchain",
    "Pitfall",
    "`when` sees the arguments before the schema transforms them, so a call can end up over its limit unreviewed",
)
UNANSWERED_CALL = (
    "langchain",
    "Documented, as `INVALID_CHAT_HISTORY`",
    "A user's message during the pause leaves the call without a result, and the model's API refuses the conversation",
)
NOTES = {
    ("langchain", "arguments=crossing,schema=typed"): RAW_ARGUMENTS,
    ("langchain-py", "arguments=crossing,schema=typed"): RAW_ARGUMENTS,
    ("langchain", "decision=message"): UNANSWERED_CALL,
    ("langchain-py", "decision=message"): UNANSWERED_CALL,
    ("langgraph-py", "neighbour=gated"): (
        "langgraph",
        "Documented: a node starts again on resume",
        "When a second tool of one `ToolNode` interrupts, the first runs again on the next resume, and pays twice",
    ),
    ("langgraph-py", "neighbour=malformed,stream=true"): (
        "langchain-core",
        "Pitfall",
        "Streamed arguments that break off are completed to valid JSON, and the tool runs with them",
    ),
    ("google-adk", "handoff=beside"): (
        "google-adk",
        "Bug",
        "With `transfer_to_agent` in the same turn, no confirmation is asked for, and the gated call is lost",
    ),
    ("langgraph-py", "gate=inside,neighbour=gated"): (
        "langgraph",
        "Bug, langgraph#6533",
        "Two tools of one `ToolNode` interrupt in another order on resume, so one call's approval runs the other",
    ),
}


def rows() -> list[list[str]]:
    found = []
    for file in sorted(Path(__file__).resolve().parent.parent.glob("reports/findings/*/report.json")):
        report = json.loads(file.read_text())
        for trial in (trial for trial in report["trials"] if trial["verdict"] == "violation"):
            spec, shape = trial["adapter"], ",".join(f"{name}={value}" for name, value in trial["params"].items())
            package, kind, words = NOTES[spec.split(",")[0], shape]
            pins = "".join(f" --with {pin}" for pin in report["run"]["with"])
            command = f"`killpoint run shapes --adapter {spec} --scenario 'shape[{shape}]'{pins}`"
            found.append([f"`{package}` {trial['versions'][package]}", kind, words, command])
    return found
