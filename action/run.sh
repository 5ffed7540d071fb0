#!/usr/bin/env bash
# Turns the action's inputs into one Killpoint command. No input is split at spaces, expanded or evaluated.
set -euo pipefail

# add PREFIX LINES: one argument for each line that is not blank.
add() {
    local line
    while read -r line; do
        if [[ -n $line ]]; then arguments+=("$1$line"); fi
    done <<<"${2//$'\r'/}"
}

if [[ -n ${INPUT_MERGE:-} && -f $INPUT_MERGE/report.json ]]; then
    # download-artifact makes a folder for each artifact only if there are several.
    arguments=(merge "$INPUT_MERGE")
elif [[ -n ${INPUT_MERGE:-} ]]; then
    arguments=(merge "$INPUT_MERGE"/*/)
else
    arguments=(run)
fi
add "" "${INPUT_SUITES:-}"
add --adapter= "${INPUT_ADAPTERS:-}"
add --shard= "${INPUT_SHARD:-}"
add --baseline= "${INPUT_BASELINE:-}"
add --out= "${INPUT_OUT:-}"
add "" "${INPUT_ARGS:-}"

if [[ ${INPUT_ANNOTATE:-} == false ]]; then unset GITHUB_ACTIONS; fi
exec "$BINARY" "${arguments[@]}"
