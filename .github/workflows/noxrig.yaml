# Written by `noxrig init --ci github`, and yours to edit. Cells and runners come from ci/rig.yaml.
# No job here has a token that can write. Protect the branch with the one status check `required`.
name: noxrig

on:
  pull_request:
  merge_group:
  push:
    branches: ["main"]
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, submodules: recursive, persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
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
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: noxrig-part-plan
          path: ${{ runner.temp }}/plan
          overwrite: true

  check:
    needs: plan
    runs-on: ${{ fromJSON(needs.plan.outputs.plain).runner || 'ubuntu-24.04' }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, submodules: recursive, persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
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
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, submodules: recursive, persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.pythons }}
          allow-prereleases: true
      - run: python -m pip install --quiet -r ci/noxrig.txt
      - if: ${{ vars.NOXRIG_SHARED_CACHE }}
        run: python -m pip install --quiet -r ci/noxrig.txt "noxrig[cache]"
      # What a pull request saves here, only that pull request can restore.
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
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
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.13"}
      - run: python -m pip install --quiet -r ci/noxrig.txt
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: noxrig-part-*
          path: ${{ runner.temp }}/parts
      - name: Merge the results
        run: |
          mkdir -p "$RUNNER_TEMP/results"
          cp "$RUNNER_TEMP/parts/noxrig-part-check/check.json" "$RUNNER_TEMP/results" || true
          noxrig report --json "$RUNNER_TEMP/parts" > "$RUNNER_TEMP/results/test.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: noxrig-report
          path: |
            .noxrig/report.html
            .noxrig/junit.xml
          include-hidden-files: true
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: noxrig-results
          path: ${{ runner.temp }}/results
          overwrite: true

  # This repository's own addition: lint, types, licences and the harness's tests, which need git's history.
  dev:
    needs: plan
    runs-on: ${{ fromJSON(needs.plan.outputs.plain).runner || 'ubuntu-24.04' }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ fromJSON(needs.plan.outputs.plain).pythons }}
          allow-prereleases: true
      # As in any plain clone, a test that needs ../shared or a service is skipped, with the reason.
      - run: env -u CI ci/dev nox

  # GitHub counts a skipped job as a pass, so this one always runs, and accepts only success.
  required:
    needs: [plan, check, test, report, dev]
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions: {}
    steps:
      - run: echo "$RESULTS" && [ "$RESULTS" = "success success success success success" ]
        env:
          RESULTS: ${{ join(needs.*.result, ' ') }}
