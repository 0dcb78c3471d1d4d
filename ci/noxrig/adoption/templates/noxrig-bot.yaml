# Written by `noxrig init --ci github`. It answers issues and shows results on pull requests.
# Its token can write, so it checks out only the default branch: never add a `ref`. What an issue
# or a pull request says reaches the bot in a file, and no shell or expression.
name: noxrig-bot

on: # zizmor: ignore[dangerous-triggers]
  issues:
    types: [opened, edited, reopened]
  issue_comment:
    types: [created]
  # Pull requests arrive through their test run, since GitHub's default policy for public
  # repositories blocks the other event that gives a fork's pull request a token that can write.
  workflow_run:
    workflows: [noxrig]
    types: [requested, completed]
  schedule:
    - cron: "17 4 * * *"

permissions: {}

# GitHub keeps one waiting run in a group, so each kind of event has its own.
concurrency:
  group: noxrig-bot-${{ github.event_name }}-${{ github.event.issue.number || github.event.workflow_run.id }}

defaults:
  run:
    shell: bash

jobs:
  bot:
    if: github.event_name != 'workflow_run' || github.event.workflow_run.event == 'pull_request'
    # Not NOXRIG_LINUX_RUNNER: pull requests run their code there, and could wait for this token.
    runs-on: ubuntu-24.04
    timeout-minutes: 70
    permissions:
      actions: read # a run's results
      contents: read
      issues: write # comments, labels and assignees
      pull-requests: write # the same
    steps:
      - uses: actions/checkout@PIN
        with: {persist-credentials: false}
      - uses: actions/setup-python@PIN
        with: {python-version: "3.13"}
      - run: python -m pip install --quiet -r ci/noxrig.txt
      # Outside the checkout, so that a pull request's files can replace none of ours.
      # A `pattern`, unlike a `name`, is no error where the run left no artifact.
      - if: github.event_name == 'workflow_run' && github.event.action == 'completed'
        uses: actions/download-artifact@PIN
        with:
          pattern: noxrig-results
          merge-multiple: true
          path: ${{ runner.temp }}/results
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ secrets.GITHUB_TOKEN }}
      - name: Answer
        run: |
          case "$GITHUB_EVENT_NAME" in
            schedule) words=(sweep) ;;
            workflow_run) words=(triage --event "$GITHUB_EVENT_PATH" --results "$RUNNER_TEMP/results") ;;
            *) words=(triage --event "$GITHUB_EVENT_PATH") ;;
          esac
          noxrig bot "${words[@]}" --rules .github/bot.yaml
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
