#!/usr/bin/env bash
# Names the action's folders and cache keys, as the outputs of a step.
set -euo pipefail

digest() { git hash-object --stdin | cut -c1-16; }

# hashFiles() sees only the workspace, and the action's own checkout is outside it.
cd "$GITHUB_ACTION_PATH"
source=$(
    find Cargo.toml Cargo.lock build.rs src templates scenarios workers lockfiles starters -type f -print0 |
        LC_ALL=C sort -z | xargs -0 cksum | digest
)
# A binary built on one runner image may not start on an older one.
binary=killpoint-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$source
root=$RUNNER_TEMP/killpoint

echo "$root/bin" >>"$GITHUB_PATH"
{
    echo "root=$root"
    echo "cache=${KILLPOINT_CACHE:-$RUNNER_TEMP/killpoint-cache}"
    echo "rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)"
    echo "binary=$binary-binary"
    echo "environments=$binary-environments-$(digest <<<"$SELECTION")"
} >>"$GITHUB_OUTPUT"
