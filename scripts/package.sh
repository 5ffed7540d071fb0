#!/usr/bin/env bash
# Writes this machine's packages into a folder: a wheel, the npm packages, and an archive of the binary.
# It needs Rust, and installs the rest. With --debug it skips the optimised build, for a quick check of the packaging.
# Usage: scripts/package.sh DIR [--debug]
set -euo pipefail
mkdir -p "${1:?usage: scripts/package.sh DIR [--debug]}"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for program in uv python node; do
    PATH="$(cargo run --quiet --locked -- which "$program"):$PATH"
done

target=$(rustc --print host-tuple)
case "${2:-}:$target" in
--debug:*) flags=(--compatibility linux) ;;
# Zig links the binary and the preloaded library against an old glibc, whatever this machine has.
*-linux-gnu) flags=(--release --zig --compatibility manylinux_2_28) ;;
*) flags=(--release) ;;
esac
(cd packaging && uvx --quiet --no-python-downloads --from 'maturin[zig]>=1.9,<2' maturin build "${flags[@]}" --out "$work")

python3 -m zipfile --extract "$work"/*.whl "$work/wheel"
install -m 755 "$work"/wheel/*.data/scripts/killpoint "$work/killpoint"
node --no-warnings packaging/npm.mts "$work/killpoint" "$work/npm"
npm pack --loglevel=warn --pack-destination "$out" "$work"/npm/*
tar -czf "$out/killpoint-$target.tar.gz" -C "$work" killpoint -C "$PWD" LICENSE
mv "$work"/*.whl "$out"
