"""What the suite `shapes` has found. `findings.py KILLPOINT` runs those trials, and saves reports/findings."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "reports/findings"

# Releases that are later than the locked ones.
PINS = {
    "ai-sdk": ["ai@7.1.5", "@ai-sdk/openai@4.0.133"],
    "openai-agents": ["@openai/agents@0.20.0"],
    "langchain": ["langchain@1.6.7", "@langchain/langgraph@1.7.5"],
}

UNANSWERED = "A user's message during the pause leaves the call without a result, and the model's API refuses the chat"
REFUSED = "A user's message during the pause raises an error, until the app has answered the call"

LANGCHAIN = {
    "arguments=crossing,schema=typed": (
        "langchain",
        "Pitfall",
        "`when` sees the arguments before the schema transforms them, so a call can end up over its limit unreviewed",
    ),
    "decision=message": ("langchain", "Documented, as `INVALID_CHAT_HISTORY`", UNANSWERED),
}

# By adapter and shape: the package at fault, whether it is a bug, and what happens.
FINDINGS = {
    "openai-agents": {
        "decision=always,neighbour=gated,order=last": (
            "@openai/agents",
            "Bug",
            "Approving a tool for always erases the rejection of an earlier call in the same turn, so that call runs",
        ),
        "finish=tool,handoff=beside,wrap=hooks": (
            "@openai/agents",
            "Fails safe",
            "An agent has an output guardrail and stops at the tool. With a handoff in the same turn, its saved pause "
            "cannot be resumed",
        ),
        "neighbour=reused-id,nesting=one": (
            "@openai/agents",
            "Bug",
            "After a sub-agent's model has used a call's id again, the SDK cannot load the state that it saved",
        ),
    },
    "openai-agents-py": {
        "delivery=repeated,neighbour=reused-id": (
            "openai-agents",
            "Pitfall",
            "A reused id raises an error after the approved call has run. The app has only the old state, so a second "
            "resume pays again",
        ),
        "finish=tool,session=failing": (
            "openai-agents",
            "Pitfall",
            "If the session's write fails after a tool that ends the run, the state cannot be resumed, and the session "
            "never shows the payment",
        ),
        "decision=message": ("openai-agents", "Pitfall", UNANSWERED),
    },
    "pydantic-ai": {"decision=message": ("pydantic-ai-slim", "Fails safe", REFUSED)},
    "mastra": {
        "gate=inside,neighbour=gated,nesting=one": (
            "@mastra/core",
            "Bug",
            "Two calls of a sub-agent suspend, and only one is shown. Its approval answers both, so the other runs",
        ),
        "arguments=transformed,gate=inside,schema=typed": (
            "@mastra/core",
            "Bug",
            "A tool that suspends is resumed without its schema's transforms and defaults. It pays another amount "
            "than it showed",
        ),
        "gate=flag,neighbour=ungated,stream=true": (
            "@mastra/core",
            "Bug",
            "An ungated call beside the gated one runs during the stream, and again if a new process resumes the run",
        ),
        "arguments=crossing,schema=typed": (
            "@mastra/core",
            "Pitfall",
            "`requireApproval` sees the arguments before the schema transforms them, so a call can end up over its "
            "limit unreviewed",
        ),
        "gate=run,nesting=one": (
            "@mastra/core",
            "Pitfall",
            "`requireToolApproval` on a run does not reach the tools of its sub-agents, which run unreviewed",
        ),
        "gate=run,neighbour=lookup": (
            "@mastra/core",
            "Fails safe",
            "A function in `requireToolApproval` is not saved, so a resume without it asks about calls that need no "
            "review",
        ),
        "gate=inside,neighbour=gated": (
            "@mastra/core",
            "Bug",
            "Two tools suspend in one turn. To resume one runs it, and then throws",
        ),
    },
    "google-adk": {
        "handoff=beside": (
            "google-adk",
            "Bug",
            "With `transfer_to_agent` in the same turn, no confirmation is asked for, and the gated call is lost",
        ),
        "delivery=stepwise,neighbour=gated,nesting=one": (
            "google-adk",
            "Bug",
            "A sub-agent asks about two calls. It ends after the first answer, and the second approval runs nothing",
        ),
        "decision=message,handoff=before,nesting=one": (
            "google-adk",
            "Bug",
            "A sub-agent hands over to an agent that asks. The answer goes to the sub-agent, and the call stays open",
        ),
        "neighbour=same-id": (
            "google-adk",
            "Fails safe",
            "Of two calls with one id, one is shown. Its approval raises an error, and nothing runs",
        ),
    },
    "ai-sdk": {
        "arguments=default,neighbour=same-id,schema=typed": (
            "ai",
            "Fails safe",
            "Of two calls with one id, one is shown. If the schema changed their arguments, the approved call fails",
        ),
        "neighbour=same-id": (
            "ai",
            "Bug",
            "Of two calls with one id, one runs. The model is then sent both calls and one result",
        ),
        "decision=message": ("ai", "Documented, as `AI_MissingToolResultsError`", REFUSED),
    },
    "langchain": {
        **LANGCHAIN,
        "finish=tool,neighbour=lookup": (
            "langchain",
            "Bug",
            "A tool with `returnDirect` runs beside another call, and the reviewer is then asked about it again",
        ),
        "decision=respond,finish=tool": (
            "langchain",
            "Bug",
            "A reviewer who answers in place of a tool with `returnDirect` is asked again, without end",
        ),
    },
    "langchain-py": LANGCHAIN,
    "langgraph-py": {
        "gate=inside,neighbour=gated": (
            "langgraph",
            "Bug, langgraph#6533",
            "Two tools of one `ToolNode` interrupt in another order on resume, so one call's approval runs the other",
        ),
        "neighbour=gated": (
            "langgraph",
            "Documented: a node starts again on resume",
            "When a second tool of one `ToolNode` interrupts, the first runs again on the next resume, and pays twice",
        ),
        "neighbour=malformed": (
            "langgraph",
            "Pitfall",
            "A `ToolNode` gives no result to a call whose arguments are no JSON, and the model's API refuses the chat",
        ),
        "neighbour=malformed,stream=true": (
            "langchain-core",
            "Pitfall",
            "Streamed arguments that break off are completed to valid JSON, and the tool runs with them",
        ),
    },
}


def rows() -> list[list[str]]:
    """The table in docs/lab/guarantees.md. Each row needs a violation in its report."""
    found = []
    for adapter, shapes in FINDINGS.items():
        trials = json.loads((FOLDER / adapter / "report.json").read_text())["trials"]
        red = {
            ",".join(f"{name}={value}" for name, value in trial["params"].items()): trial
            for trial in trials
            if trial["verdict"] == "violation"
        }
        pins = "".join(f" --with {pin}" for pin in PINS.get(adapter, []))
        for shape, (package, kind, words) in shapes.items():
            command = f"`killpoint run shapes --adapter {adapter},without=all --scenario 'shape[{shape}]'{pins}`"
            found.append([f"`{package}` {red[shape]['versions'][package]}", kind, words, command])
    return found


def publish(killpoint: str, adapter: str) -> None:
    flags = [f"--scenario=shape[{shape}]" for shape in FINDINGS[adapter]]
    flags += [f"--with={pin}" for pin in PINS.get(adapter, [])]
    with tempfile.TemporaryDirectory() as out:
        command = [killpoint, "run", "shapes", "--no-shrink", f"--adapter={adapter},without=all", *flags]
        if subprocess.run([*command, f"--out={out}"], check=False).returncode != 1:
            sys.exit(f"the run on {adapter} did not end with a violation")
        (FOLDER / adapter).mkdir(parents=True, exist_ok=True)
        for name in ("report.json", "baseline.json"):
            shutil.copy(Path(out, name), FOLDER / adapter)


if __name__ == "__main__":
    for each in FINDINGS:
        publish(sys.argv[1], each)
