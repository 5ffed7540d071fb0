#!/usr/bin/env bash
# Puts the binary of the action's own release under $ROOT, if there is one for this machine.
set -euo pipefail

case "$RUNNER_OS-$RUNNER_ARCH" in
Linux-X64) target=x86_64-unknown-linux-gnu ;;
Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
macOS-X64) target=x86_64-apple-darwin ;;
macOS-ARM64) target=aarch64-apple-darwin ;;
*) exit 0 ;;
esac
archive=killpoint-$target.tar.gz
cd "$(mktemp -d)"
curl -fsSL --retry 2 --fail-early -O "$RELEASE/$archive" -O "$RELEASE/SHA256SUMS" || exit 0

grep " $archive\$" SHA256SUMS | shasum -a 256 --check
mkdir -p "$ROOT/bin"
tar -xzf "$archive" -C "$ROOT/bin" killpoint
echo "found=true" >>"$GITHUB_OUTPUT"
