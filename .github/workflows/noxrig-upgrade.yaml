# Written by `noxrig init --ci github`. Each week it moves every pin, tests, and opens a pull request.
# New releases run only in `try`, whose token cannot write. `propose` installs nothing.
name: noxrig-upgrade

on:
  schedule:
    - cron: "41 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: noxrig-upgrade

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      plain: ${{ steps.plan.outputs.plain }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, submodules: recursive, persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.13"}
      - run: python -m pip install --quiet -r ci/noxrig.txt
      - id: plan
        run: noxrig list --json --tier continuous | python -m noxrig.fanout github "$RUNNER_TEMP/plan" >> "$GITHUB_OUTPUT"
        env:
          NOXRIG_LINUX_RUNNER: ${{ vars.NOXRIG_LINUX_RUNNER }}

  try:
    needs: plan
    runs-on: ${{ fromJSON(needs.plan.outputs.plain).runner || 'ubuntu-24.04' }}
    timeout-minutes: 180
    permissions:
      contents: read
    outputs:
      moved: ${{ steps.lock.outputs.moved }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, submodules: recursive, persist-credentials: false}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ fromJSON(needs.plan.outputs.plain).pythons }}
          allow-prereleases: true
      - run: python -m pip install --quiet -r ci/noxrig.txt
      - id: lock
        name: Move every pin
        run: |
          mkdir "$RUNNER_TEMP/upgrade"
          noxrig lock --upgrade > "$RUNNER_TEMP/upgrade/body.md"
          git diff > "$RUNNER_TEMP/upgrade/locks.patch"
          if [ -s "$RUNNER_TEMP/upgrade/locks.patch" ]; then echo moved=true >> "$GITHUB_OUTPUT"; fi
      - if: steps.lock.outputs.moved
        name: Test, and find what broke
        run: |
          read -ra cells <<< "$CELLS"
          body="$RUNNER_TEMP/upgrade/body.md"
          if noxrig test --locked --tier continuous "${cells[@]}"; then
            printf '\nThese cells pass: %s\n' "${CELLS:-all}" >> "$body"
            exit
          fi
          printf '\n**The tests fail with these pins.**\n' >> "$body"
          # One cell of each job. Indented, the answer stays text in the pull request.
          pick='import json, sys; print(*{c["job"]: c["id"] for c in json.load(sys.stdin)["cells"] if c["status"] in ("failed", "timeout") and not c.get("allow_failure")}.values())'
          for cell in $(python -c "$pick" < .noxrig/run.json); do
            { echo; echo "\$ noxrig why $cell --good HEAD"; noxrig why "$cell" --good HEAD || true; } | sed 's/^/    /' | tee -a "$body"
          done
          cat "$body" >> "$GITHUB_STEP_SUMMARY"
          exit 1
        env:
          CELLS: ${{ fromJSON(needs.plan.outputs.plain).cells }}
      - if: ${{ !cancelled() && steps.lock.outputs.moved }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: noxrig-upgrade
          path: ${{ runner.temp }}/upgrade
          overwrite: true

  propose:
    needs: try
    if: ${{ !cancelled() && needs.try.outputs.moved }}
    # Not the project's own runner: pull requests run their code there, and could wait for this token.
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # the branch noxrig/upgrade
      pull-requests: write # its pull request
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: noxrig-upgrade
          path: ${{ runner.temp }}/upgrade
      - name: Open the pull request
        run: |
          # The patch comes from a job that ran new releases. It goes to the index alone, and may only edit locks.
          git apply --cached "$RUNNER_TEMP/upgrade/locks.patch"
          others=$(git diff --cached --raw --no-renames | grep -Ev '^:100644 100644 .*_lock_(pypy)?3_[0-9]+t?\.txt$' || true)
          if [ -n "$others" ]; then echo "The patch changes more than locks."; exit 1; fi
          git -c user.name=noxrig -c user.email= commit --quiet --message "Upgrade the locks"
          gh auth setup-git
          git push --force origin HEAD:refs/heads/noxrig/upgrade
          {
            head -c 60000 "$RUNNER_TEMP/upgrade/body.md"
            if [ "$NEEDS_APPROVAL" = true ]; then
              printf '\nThe checks wait until someone with write access selects **Approve workflows to run** below.'
              printf ' With a token in the secret NOXRIG_PUSH_TOKEN, they start by themselves.\n'
            fi
          } > "$RUNNER_TEMP/body.md"
          open=$(gh pr list --head noxrig/upgrade --json number,isCrossRepository --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [ -n "$open" ]; then
            gh pr edit "$open" --body-file "$RUNNER_TEMP/body.md"
          else
            gh pr create --head noxrig/upgrade --title "Upgrade the locks" --body-file "$RUNNER_TEMP/body.md"
          fi
        env:
          # The workflows of a pull request that GITHUB_TOKEN opens or updates wait for approval.
          GH_TOKEN: ${{ secrets.NOXRIG_PUSH_TOKEN || secrets.GITHUB_TOKEN }}
          NEEDS_APPROVAL: ${{ !secrets.NOXRIG_PUSH_TOKEN }}
