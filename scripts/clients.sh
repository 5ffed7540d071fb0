#!/usr/bin/env bash
# Measures which vendor's client sends twice by itself, and saves the report that docs/lab/guarantees.md shows.
# The clients keep their default hosts, so they run in a network namespace that has only loopback. Linux only.
# Usage: scripts/clients.sh [KILLPOINT]
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
clients=tests/fixtures/clients
run=("${1:-target/release/killpoint}" run "$clients/suite" --adapter="$clients"/{node,python} --out "$work")

"${run[@]}" --scenario install
# Red cells are findings, so exit 1 is no failure here.
unshare --net --map-current-user --keep-caps sh -c 'ip link set lo up || exit 2; exec "$@"' sh \
    "${run[@]}" --scenario lost-reply --scenario unavailable || [ $? = 1 ]
mkdir -p reports/clients
cp "$work/report.json" "$work/baseline.json" reports/clients/
