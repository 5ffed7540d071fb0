name: Killpoint

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  trials:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      # Set these two repository variables: the git URL from which you installed Killpoint, and a commit.
      KILLPOINT_GIT: ${{ vars.KILLPOINT_GIT }}
      KILLPOINT_REV: ${{ vars.KILLPOINT_REV }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.local/killpoint
            ~/.cache/killpoint
          key: killpoint-${{ runner.os }}-${{ vars.KILLPOINT_REV }}
      - name: Install Killpoint
        run: |
          cargo install --locked --root ~/.local/killpoint \
            --git "${KILLPOINT_GIT:?set this repository variable}" --rev "${KILLPOINT_REV:?set this repository variable}"
          echo "$HOME/.local/killpoint/bin" >> "$GITHUB_PATH"
      # Install your app's packages here, unless adapter.toml names a lockfile.
      - run: killpoint run
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: killpoint-report
          path: killpoint-out
