#!/usr/bin/env bash
# Runs the trials behind docs/guarantees.md, saves their reports under reports/, and writes the page.
# Usage: scripts/guarantees.sh [KILLPOINT]
set -euo pipefail
cd "$(dirname "$0")/.."
killpoint=${1:-target/release/killpoint}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Red cells are findings, so exit 1 is no failure here.
publish() {
    local name=$1
    shift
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
publish checkpoints durability --scenario slow-checkpoint --adapter={langgraph,langchain,langchain-py},durability=async
publish streams durability --scenario stream-cut --scenario stream-cut-in-call \
    --adapter={ai-sdk,openai-agents,langchain,langchain-py,openai-agents-py,pydantic-ai},stream=true{,\,without=all}
scripts/clients.sh "$killpoint"
publish findings/google-adk shapes --no-shrink --adapter=google-adk,without=all --scenario 'shape[handoff=beside]'
publish findings/langgraph-py shapes --no-shrink --adapter=langgraph-py,without=all --scenario 'shape[gate=inside,neighbour=gated]'
python3 -B scripts/guarantees.py >docs/guarantees.md
