# Blocks a pull request on Killpoint. Copy it to .github/workflows/, and replace OWNER and REF with the
# account that hosts Killpoint and a tag or commit of it.
name: Killpoint

on:
  pull_request:
  # Pull requests can read the caches of the default branch, but not each other's.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  killpoint:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      # Install your app's packages here, unless adapter.toml names a lockfile.
      - uses: OWNER/killpoint@REF
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: killpoint-report
          path: killpoint-out
