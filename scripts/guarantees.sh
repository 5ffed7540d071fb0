#!/usr/bin/env bash
# Runs the trials behind docs/lab/guarantees.md, saves their reports under reports/, and writes the page.
# With --check it writes nothing, and gates each run on its saved baseline. Later flags, such as --shard, go to each run.
# Usage: scripts/guarantees.sh [KILLPOINT [--check [FLAG...]]]
set -euo pipefail
cd "$(dirname "$0")/.."
killpoint=${1:-target/release/killpoint}
mode=${2:-}
flags=("${@:3}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Red cells are findings, so exit 1 is no failure here.
publish() {
    local name=$1
    shift
    if [ "$mode" = --check ]; then
        "$killpoint" run --quiet --fork --out "$work/$name" --baseline "reports/$name/baseline.json" "$@" ${flags[@]+"${flags[@]}"}
        return
    fi
    "$killpoint" run --fork --out "$work/$name" "$@" || [ $? = 1 ]
    mkdir -p "reports/$name"
    cp "$work/$name/report.json" "$work/$name/baseline.json" "reports/$name/"
}

publish guarantees approval decisions durability \
    --adapter={ai-sdk,ai-sdk-workflow,openai-agents,langgraph,langchain,langchain-py,openai-agents-py,pydantic-ai}{,\,without=all}
publish stores durability --scenario same-process --scenario restart \
    --adapter={langgraph,langchain,langchain-py},store={memory,postgres} \
    --adapter={ai-sdk,openai-agents,openai-agents-py,pydantic-ai},store=memory \
    --adapter=ai-sdk,client=ui --adapter=openai-agents-py,tools=mcp
publish streams durability --scenario stream-cut --scenario stream-cut-in-call \
    --adapter={ai-sdk,openai-agents,langchain,langchain-py,openai-agents-py,pydantic-ai},stream=true{,\,without=all}
# These are too few for shards.
flags=()
publish checkpoints durability --scenario slow-checkpoint --adapter={langgraph,langchain,langchain-py},durability=async
# The tests run the rest again.
[ "$mode" != --check ] || exit 0
scripts/clients.sh "$killpoint"
python3 -B scripts/findings.py "$killpoint"
python3 -B scripts/guarantees.py >docs/lab/guarantees.md
