# Spreads a run over three jobs, then gates on the merged report. Copy it to .github/workflows/, and replace
# OWNER and REF with the account that hosts Killpoint and a tag or commit of it.
name: Killpoint in shards

on:
  pull_request:
  # Pull requests can read the caches of the default branch, but not each other's.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v5
      # The verdict is left to the gate, which refuses a missing or unfinished shard.
      - uses: OWNER/killpoint@REF
        continue-on-error: true
        with:
          suites: |
            approval
            durability
          adapters: |
            ai-sdk
            langgraph
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          annotate: false
      - uses: actions/upload-artifact@v6
        with:
          name: killpoint-shard-${{ matrix.shard }}
          path: killpoint-out
          if-no-files-found: error
          overwrite: true

  gate:
    needs: shard
    # A required check that is skipped counts as passed, so this job runs whatever became of the shards.
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          pattern: killpoint-shard-*
          path: shards
      # Runs: killpoint merge shards/*/ --baseline killpoint-baseline.json --out killpoint-out
      - uses: OWNER/killpoint@REF
        with:
          merge: shards
          baseline: killpoint-baseline.json
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: killpoint-report
          path: killpoint-out
          overwrite: true
