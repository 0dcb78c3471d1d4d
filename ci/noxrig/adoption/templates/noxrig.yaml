# Written by `noxrig init --ci github`, and yours to edit. Cells and runners come from ci/rig.yaml.
# No job here has a token that can write. Protect the branch with the one status check `required`.
name: noxrig

on:
  pull_request:
  merge_group:
  push:
    branches: [MAIN_BRANCH]
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: noxrig-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  TIER: ${{ (github.event_name == 'pull_request' || github.event_name == 'merge_group') && 'presubmit' || github.event_name == 'push' && 'continuous' || 'nightly' }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      plain: ${{ steps.plan.outputs.plain }}
    steps:
      - uses: actions/checkout@PIN
        with: {fetch-depth: 0, submodules: recursive, persist-credentials: false}
      - uses: actions/setup-python@PIN
        with: {python-version: "3.13"}
      - run: python -m pip install --quiet -r ci/noxrig.txt
      - id: plan
        name: Assign the cells to runners
        run: noxrig list --json --tier "$TIER" | python -m noxrig.fanout github "$RUNNER_TEMP/plan" >> "$GITHUB_OUTPUT"
        env:
          # These override `runners` in ci/rig.yaml, except in a pull request from a fork, which gets none.
          NOXRIG_GPU_RUNNER: ${{ vars.NOXRIG_GPU_RUNNER }}
          NOXRIG_LINUX_RUNNER: ${{ vars.NOXRIG_LINUX_RUNNER }}
          NOXRIG_MACOS_RUNNER: ${{ vars.NOXRIG_MACOS_RUNNER }}
          NOXRIG_WINDOWS_RUNNER: ${{ vars.NOXRIG_WINDOWS_RUNNER }}
      - uses: actions/upload-artifact@PIN
        with:
          name: noxrig-part-plan
          path: ${{ runner.temp }}/plan
          overwrite: true

  check:
    needs: plan
    runs-on: ${{ fromJSON(needs.plan.outputs.plain).runner || 'ubuntu-24.04' }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@PIN
        with: {fetch-depth: 0, submodules: recursive, persist-credentials: false}
      - uses: actions/setup-python@PIN
        with:
          python-version: ${{ fromJSON(needs.plan.outputs.plain).pythons }}
          allow-prereleases: true
      - run: python -m pip install --quiet -r ci/noxrig.txt
      - name: Check
        # A first or forced push has no base, so every file is checked.
        run: if git cat-file -e "$BASE^{commit}" 2> /dev/null; then noxrig check --base "$BASE"; else noxrig check; fi
        env:
          BASE: ${{ github.base_ref && format('origin/{0}', github.base_ref) || github.event.merge_group.base_sha || github.event.before || 'HEAD' }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@PIN
        with:
          name: noxrig-part-check
          path: |
            .noxrig/check.json
            .noxrig/licenses.json
          include-hidden-files: true
          overwrite: true

  test:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    # Keep the shared cache's private key in this environment, and limit that to the default branch.
    environment: ${{ vars.NOXRIG_SHARED_CACHE && (github.event_name == 'push' || github.event_name == 'schedule') && github.ref == format('refs/heads/{0}', github.event.repository.default_branch) && 'noxrig-cache' || '' }}
    steps:
      - uses: actions/checkout@PIN
        with: {fetch-depth: 0, submodules: recursive, persist-credentials: false}
      - uses: actions/setup-python@PIN
        with:
          python-version: ${{ matrix.pythons }}
          allow-prereleases: true
      - run: python -m pip install --quiet -r ci/noxrig.txt
      - if: ${{ vars.NOXRIG_SHARED_CACHE }}
        run: python -m pip install --quiet -r ci/noxrig.txt "noxrig[cache]"
      # What a pull request saves here, only that pull request can restore.
      - uses: actions/cache@PIN
        with:
          path: .noxrig/cache
          key: noxrig-${{ matrix.name }}-at-${{ github.sha }}
          restore-keys: noxrig-${{ matrix.name }}-at-
      - name: Test
        run: |
          read -ra words <<< "$CELLS"
          if [ "$TIER" = nightly ]; then words+=(--no-cache); fi
          noxrig test --locked "${words[@]}"
        env:
          CELLS: ${{ matrix.cells }}
          NOXRIG_SHARED_CACHE: ${{ vars.NOXRIG_SHARED_CACHE }}
          NOXRIG_CACHE_PUBLIC_KEY: ${{ vars.NOXRIG_CACHE_PUBLIC_KEY }}
          NOXRIG_CACHE_PRIVATE_KEY: ${{ (github.event_name == 'push' || github.event_name == 'schedule') && github.ref == format('refs/heads/{0}', github.event.repository.default_branch) && secrets.NOXRIG_CACHE_PRIVATE_KEY || '' }}
          AWS_ACCESS_KEY_ID: ${{ secrets.NOXRIG_CACHE_ACCESS_KEY_ID || env.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.NOXRIG_CACHE_SECRET_ACCESS_KEY || env.AWS_SECRET_ACCESS_KEY }}
          AWS_ENDPOINT_URL: ${{ vars.NOXRIG_CACHE_ENDPOINT_URL || env.AWS_ENDPOINT_URL }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@PIN
        with:
          name: noxrig-part-${{ matrix.name }}
          path: |
            .noxrig/run.json
            .noxrig/results
          include-hidden-files: true
          overwrite: true

  report:
    needs: [plan, check, test]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ${{ fromJSON(needs.plan.outputs.plain).runner || 'ubuntu-24.04' }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@PIN
        with: {persist-credentials: false}
      - uses: actions/setup-python@PIN
        with: {python-version: "3.13"}
      - run: python -m pip install --quiet -r ci/noxrig.txt
      - uses: actions/download-artifact@PIN
        with:
          pattern: noxrig-part-*
          path: ${{ runner.temp }}/parts
      - name: Merge the results
        run: |
          mkdir -p "$RUNNER_TEMP/results"
          cp "$RUNNER_TEMP/parts/noxrig-part-check/check.json" "$RUNNER_TEMP/results" || true
          noxrig report --json "$RUNNER_TEMP/parts" > "$RUNNER_TEMP/results/test.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@PIN
        with:
          name: noxrig-report
          path: |
            .noxrig/report.html
            .noxrig/junit.xml
          include-hidden-files: true
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@PIN
        with:
          name: noxrig-results
          path: ${{ runner.temp }}/results
          overwrite: true

  # GitHub counts a skipped job as a pass, so this one always runs, and accepts only success.
  required:
    needs: [plan, check, test, report]
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions: {}
    steps:
      - run: echo "$RESULTS" && [ "$RESULTS" = "success success success success" ]
        env:
          RESULTS: ${{ join(needs.*.result, ' ') }}
