#!/usr/bin/env bash
# Names the action's folders and cache keys, as the outputs of a step.
set -euo pipefail

digest() { git hash-object --stdin | cut -c1-16; }

# hashFiles() would walk every installed package before it left them out, and gives up after two minutes.
locks=$(
    find . \( -name node_modules -o -name target -o -name venv -o -name '.?*' \) -prune -o -type f \
        \( -name killpoint.toml -o -name adapter.toml -o -name package-lock.json -o -name requirements.txt \) \
        -exec cksum {} + | LC_ALL=C sort | digest
) || true # A folder that cannot be read only makes the key less exact.

# hashFiles() sees only the workspace, and the action's own checkout is outside it.
cd "$GITHUB_ACTION_PATH"
source=$(
    find . \( -name target -o -name node_modules -o -name '.?*' -o -path ./docs -o -path ./examples -o -path ./reports \
        -o -path ./tests \) -prune -o -type f -print0 |
        LC_ALL=C sort -z | xargs -0 cksum | digest
)
# A binary built on one runner image may not start on an older one.
binary=killpoint-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$source
root=$RUNNER_TEMP/killpoint
cache=${KILLPOINT_CACHE:-$RUNNER_TEMP/killpoint-cache}

# Later steps that call killpoint themselves share the environments.
echo "$root/bin" >>"$GITHUB_PATH"
echo "KILLPOINT_CACHE=$cache" >>"$GITHUB_ENV"
{
    echo "root=$root"
    echo "cache=$cache"
    echo "locks=$locks"
    echo "rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)"
    echo "binary=$binary-binary"
    echo "environments=$binary-environments-$(digest <<<"$SELECTION")"
} >>"$GITHUB_OUTPUT"
