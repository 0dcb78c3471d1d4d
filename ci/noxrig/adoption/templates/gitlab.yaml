# Written by `noxrig init --ci gitlab`, and yours to edit. `noxrig-plan` writes a child pipeline from
# ci/rig.yaml and ci/gitlab-jobs.yml, and `noxrig` passes only when all of that pipeline does.
include:
  - local: ci/gitlab-jobs.yml

WHEN
noxrig-plan:
  extends: [.noxrig, .noxrig-when]
  script:
    - |
      if [ "${CI_PIPELINE_SOURCE:-}" = merge_request_event ]; then tier=presubmit
      elif [ -n "${NOXRIG_UPGRADE:-}" ]; then tier=continuous
      elif [ "${CI_PIPELINE_SOURCE:-}" = schedule ] || [ "${CI_PIPELINE_SOURCE:-}" = web ]; then tier=nightly
      elif [ -n "${CI_COMMIT_TAG:-}" ] || [ "${CI_COMMIT_BRANCH:-}" = "${CI_DEFAULT_BRANCH:-}" ]; then tier=continuous
      else tier=presubmit
      fi
      export TIER="${TIER:-$tier}"
    - noxrig list --json --tier "$TIER" | python -m noxrig.fanout gitlab .noxrig/parts > noxrig-pipeline.yml
  artifacts:
    paths: [noxrig-pipeline.yml]

noxrig:
  extends: .noxrig-when
  needs: [noxrig-plan]
  trigger:
    include:
      - artifact: noxrig-pipeline.yml
        job: noxrig-plan
    strategy: depend
    forward:
      pipeline_variables: true
