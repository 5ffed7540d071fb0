name: Killpoint
description: Kill an AI agent's workers mid-task, and fail the job unless exactly the authorised thing happened, once

inputs:
  suites:
    description: Suites or scenario paths, one a line. Without any, those of the project
  adapters:
    description: Adapter SPECs, one a line. Without any, those of the project
  shard:
    description: Run only this part of the trials, as I/N
  merge:
    description: Instead of running, merge the reports in the folders inside this folder, or the one report in it
  baseline:
    description: A baseline or report, whose known violations do not fail the step
  out:
    description: The folder for the report
    default: killpoint-out
  args:
    description: More arguments, one a line, such as --repeat=5
  annotate:
    description: Whether to write annotations and the step summary (true or false)
    default: "true"
  working-directory:
    description: The folder that the other paths start from
    default: .

runs:
  using: composite
  steps:
    - id: keys
      name: Choose the cache keys
      shell: bash
      env:
        SELECTION: ${{ toJSON(inputs.adapters) }} ${{ toJSON(inputs.args) }} ${{ toJSON(inputs.working-directory) }}
      run: bash "$GITHUB_ACTION_PATH/action/keys.sh"

    - id: binary
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.keys.outputs.root }}
        key: ${{ steps.keys.outputs.binary }}

    - id: release
      name: Download Killpoint
      if: steps.binary.outputs.cache-hit != 'true'
      shell: bash
      env:
        ROOT: ${{ steps.keys.outputs.root }}
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/action/download.sh"

    - name: Build Killpoint
      if: steps.binary.outputs.cache-hit != 'true' && steps.release.outputs.found != 'true'
      shell: bash
      env:
        ROOT: ${{ steps.keys.outputs.root }}
        RUST: ${{ steps.keys.outputs.rust }}
      run: |
        rustup toolchain install "$RUST" --profile minimal --no-self-update
        cargo "+$RUST" install --locked --force --path "$GITHUB_ACTION_PATH" --root "$ROOT"

    # The plain cache action saves nothing for a job that fails, which a gate often does.
    - if: steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.keys.outputs.root }}
        key: ${{ steps.keys.outputs.binary }}

    - id: environments
      if: inputs.merge == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.keys.outputs.cache }}
        key: ${{ steps.keys.outputs.environments }}-${{ steps.keys.outputs.locks }}
        restore-keys: ${{ steps.keys.outputs.environments }}-

    # GitHub's Ubuntu forbids the namespaces that give the best sandbox. Its runner is thrown away after the job.
    - name: Allow the sandbox's namespaces
      if: runner.os == 'Linux' && runner.environment == 'github-hosted' && inputs.merge == ''
      shell: bash
      run: sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || echo "The sandbox will do without namespaces."

    - name: Run Killpoint
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BINARY: ${{ steps.keys.outputs.root }}/bin/killpoint
        INPUT_SUITES: ${{ inputs.suites }}
        INPUT_ADAPTERS: ${{ inputs.adapters }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_ANNOTATE: ${{ inputs.annotate }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"

    - if: ${{ !cancelled() && steps.environments.outcome == 'success' && steps.environments.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.keys.outputs.cache }}
        key: ${{ steps.environments.outputs.cache-primary-key }}
