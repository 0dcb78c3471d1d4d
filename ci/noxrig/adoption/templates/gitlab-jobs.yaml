# Written by `noxrig init --ci gitlab`, and yours to edit. The child pipeline's jobs extend these,
# and give each its CELLS and PYTHONS.
.noxrig-setup:
  interruptible: true
  variables:
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
  before_script:
    # Only the default branch's tests may write to the shared cache. Mark this variable as protected too.
    - if [ "${CI_COMMIT_BRANCH:-}" != "${CI_DEFAULT_BRANCH:-?}" ] || [ -n "${NOXRIG_UPGRADE:-}" ]; then unset NOXRIG_CACHE_PRIVATE_KEY; fi
    - mkdir -p .noxrig/parts && echo '*' > .noxrig/.gitignore
    # A runner with the shell executor has no image, and its own Python must stay as it is.
    - python3 -m venv .noxrig/tools
    - export PATH="$PWD/.noxrig/tools/bin:$PATH"
    - python -m pip install --quiet -r ci/noxrig.txt ${NOXRIG_SHARED_CACHE:+"noxrig[cache]"}
    - for name in ${PYTHONS:-}; do command -v "python$name" || uv python install "$name"; done

.noxrig:
  extends: .noxrig-setup
  image: python:3.13

# For CPU cells with `executor: docker`. The runner must allow privileged services. This service has no
# GPU, so a GPU cell in a container uses the engine of its runner, which needs the shell executor.
.noxrig-docker:
  services: [docker:dind]
  variables:
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""

.noxrig-check:
  extends: .noxrig
  stage: test
  script:
    - |
      base=${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$CI_COMMIT_BEFORE_SHA}
      if [ "$TIER" = nightly ]; then base=HEAD; fi
      # A branch's own pipeline checks all that the branch changes, not only its last push.
      if [ "$TIER" = presubmit ] && [ -z "${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}" ]; then
        if git fetch --quiet origin "refs/heads/$CI_DEFAULT_BRANCH"; then base=$(git rev-parse FETCH_HEAD); else base=; fi
      fi
      # A first or forced push has no base, so every file is checked.
      if git cat-file -e "$base^{commit}" 2> /dev/null; then noxrig check --base "$base"; else noxrig check; fi
  after_script:
    - mkdir -p .noxrig/parts/check && cp .noxrig/*.json .noxrig/parts/check
  artifacts:
    when: always
    paths: [.noxrig/parts]

.noxrig-cells:
  stage: test
  # GitLab keeps the caches of protected branches apart from all others.
  cache:
    key: noxrig-$CI_JOB_NAME_SLUG
    paths: [.noxrig/cache]
  script:
    - read -ra words <<< "$CELLS"
    - if [ "$TIER" = nightly ]; then words+=(--no-cache); fi
    - noxrig test --locked "${words[@]}"
  after_script:
    - mkdir -p ".noxrig/parts/$CI_JOB_ID" && cp -r .noxrig/run.json .noxrig/results ".noxrig/parts/$CI_JOB_ID"
  artifacts:
    when: always
    paths: [.noxrig/parts]

.noxrig-test:
  extends: [.noxrig, .noxrig-cells]

# These two expect a runner that has Python 3.10 or later. Add an `image` if yours takes one.
.noxrig-test-macos:
  extends: [.noxrig-setup, .noxrig-cells]

# In PowerShell.
.noxrig-test-windows:
  extends: [.noxrig-setup, .noxrig-cells]
  before_script:
    - if (-not $env:CI_COMMIT_BRANCH -or $env:CI_COMMIT_BRANCH -cne $env:CI_DEFAULT_BRANCH) { $env:NOXRIG_CACHE_PRIVATE_KEY = $null }
    - New-Item -ItemType Directory -Force ".noxrig/parts/$env:CI_JOB_ID" | Out-Null
    - Set-Content .noxrig/.gitignore '*'
    - python -m venv .noxrig/tools
    - $env:PATH = (Join-Path $PWD .noxrig/tools/Scripts) + [IO.Path]::PathSeparator + $env:PATH
    - python -m pip install --quiet -r ci/noxrig.txt
    - if ($env:NOXRIG_SHARED_CACHE) { python -m pip install --quiet -r ci/noxrig.txt 'noxrig[cache]' }
    - foreach ($name in -split $env:PYTHONS) { uv python find $name; if ($LASTEXITCODE) { uv python install $name } }
  script:
    - $words = @(-split $env:CELLS)
    - if ($env:TIER -eq 'nightly') { $words += '--no-cache' }
    - noxrig test --locked $words
  after_script:
    - Copy-Item -Recurse .noxrig/run.json, .noxrig/results ".noxrig/parts/$env:CI_JOB_ID"

.noxrig-report:
  extends: .noxrig
  stage: .post
  when: always
  script:
    - noxrig list --json --tier "$TIER" | python -m noxrig.fanout gitlab .noxrig/parts > /dev/null
    - noxrig report .noxrig/parts
  artifacts:
    when: always
    expose_as: noxrig report
    paths: [.noxrig/report.html]
    reports:
      junit: .noxrig/junit.xml

.noxrig-upgrade:
  extends: .noxrig
  stage: test
  script:
    - mkdir .noxrig/upgrade
    - noxrig lock --upgrade | tee .noxrig/upgrade/body.md
    - git diff > .noxrig/upgrade/locks.patch
    - read -ra cells <<< "$CELLS"
    - |
      if [ -s .noxrig/upgrade/locks.patch ] && ! noxrig test --locked --tier "$TIER" "${cells[@]}"; then
        # One cell of each job.
        pick='import json, sys; print(*{c["job"]: c["id"] for c in json.load(sys.stdin)["cells"] if c["status"] in ("failed", "timeout") and not c.get("allow_failure")}.values())'
        for cell in $(python -c "$pick" < .noxrig/run.json); do
          noxrig why "$cell" --good HEAD | tee -a .noxrig/upgrade/body.md || true
        done
        exit 1
      fi
  artifacts:
    when: always
    paths: [.noxrig/upgrade]

# Give NOXRIG_PUSH_TOKEN the environment scope `noxrig-upgrade`, so that only this job, which installs
# nothing, gets it. Without the token, apply the patch from the artifacts of `upgrade` by hand.
.noxrig-propose:
  image: python:3.13
  stage: .post
  when: always
  variables:
    GIT_STRATEGY: none
  environment:
    name: noxrig-upgrade
    action: prepare
  script:
    - |
      patch=$PWD/.noxrig/upgrade/locks.patch
      if [ ! -s "$patch" ] || [ -z "${NOXRIG_PUSH_TOKEN:-}" ]; then exit 0; fi
      # The artifacts come from a job that ran new releases. So work in a clone, and let the patch only edit locks.
      cd "$(mktemp -d)"
      git clone --quiet --no-checkout "$CI_REPOSITORY_URL" .
      git reset --quiet "$CI_COMMIT_SHA"
      git apply --cached "$patch"
      others=$(git diff --cached --raw --no-renames | grep -Ev '^:100644 100644 .*_lock_(pypy)?3_[0-9]+t?\.txt$' || true)
      if [ -n "$others" ]; then echo "The patch changes more than locks."; exit 1; fi
      git -c user.name=noxrig -c user.email= commit --quiet --message "Upgrade the locks"
      helper="!f() { echo username=noxrig; echo password=\$NOXRIG_PUSH_TOKEN; }; f"
      git -c credential.helper= -c credential.helper="$helper" push --force -o merge_request.create \
        "$CI_PROJECT_URL.git" HEAD:refs/heads/noxrig/upgrade
