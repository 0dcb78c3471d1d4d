python: ["3.10", "3.11", "3.12", "3.13"]
timeout: 600

jobs:
  runtime:
    project: runtime
    requirements: requirements/requirements.in
    command: pytest runtime/tests --ignore runtime/tests/oracle
    inputs: [runtime/]
    runs_on: [linux, macos, windows]

  runtime-gpu:
    project: runtime
    requirements: requirements/gpu.in
    command: pytest runtime/tests --ignore runtime/tests/oracle --device gpu
    inputs: [runtime/]
    python: "3.12"
    device: gpu
    optional: true
    tier: continuous

  # Real worker processes on loopback.
  runtime-cluster:
    project: runtime
    requirements: requirements/distributed.in
    command: pytest runtime/cluster_tests
    inputs: [runtime/, docs/tensorlet/distributed.md]
    python: "3.12"
    platforms: [linux, macos]
    runs_on: [linux, macos]

  # The readers are fuzzed. Then real TensorFlow reads what tensorlet writes, and the reverse.
  tensorflow:
    project: runtime
    requirements: requirements/tensorflow.in
    command:
      - python runtime/fuzz/checkpoints.py table -max_total_time=60
      - python runtime/fuzz/checkpoints.py bundle -max_total_time=60
      - python runtime/fuzz/checkpoints.py v1 -max_total_time=60
      - pytest runtime/tensorflow_tests
    inputs: [runtime/]
    python: "3.12"
    platforms: [linux]
    timeout: 2400
    tier: nightly

  docs:
    description: Build the manual as a site
    project: null
    requirements: requirements/docs.in
    command: zensical build --strict
    inputs: [docs/, zensical.toml]
    outputs: [site]
    python: "3.12"
    args: false

  # noxrig's own tests on every Python. `ci/dev` installs this job's lock.
  harness:
    project: [., runtime]
    requirements: requirements/dev.in
    command: pytest tests -n 2
    python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    timeout: 3600
    tier: nightly

  # A thousand random changes to small projects, each checked against a fresh copy.
  random-changes:
    project: [., runtime]
    requirements: requirements/dev.in
    command: pytest tests/rig/cache/test_random_changes.py -n 2
    env: {NOXRIG_TEST_CHANGES: 167}
    python: "3.12"
    timeout: 3600
    tier: nightly

licenses:
  allow: [0BSD, Apache-2.0, BSD-2-Clause, BSD-3-Clause, BSD-3-Clause-Attribution, BSD-3-Clause-Open-MPI,
    BSL-1.0, CC-BY-4.0, CC0-1.0, HPND, ISC, LicenseRef-Public-Domain, MIT, MIT-0, NCSA, PSF-2.0,
    Python-2.0.1, Zlib, ZPL-2.1]
  allow_in_tests: [BSD-2-Clause-Views, BSD-4-Clause-UC, curl, ICU, IJG,
    libpng-1.6.35, libpng-2.0, Minpack, MPL-2.0, NAIST-2003, OpenSSL, Spencer-94]
  exceptions:  # wheels differ by platform, so each platform reports some of these as unused
    google-re2: &msvc {license: LicenseRef-Proprietary, reason: Its wheel for Windows has Microsoft's redistributable C++ runtime.}
    cuda-bindings: *msvc
    cuda-core: *msvc
    onnx: *msvc
    optree: *msvc
    certifi: {license: MPL-2.0, reason: Installed unmodified as its own package.}
    pathspec: {license: MPL-2.0, reason: Installed unmodified as its own package.}
    ml-dtypes:
      - {license: MPL-2.0, reason: It compiles in Eigen. We use its wheel unmodified.}
      - *msvc
    pip: {license: MPL-2.0, reason: It vendors certifi. We use its wheel unmodified.}
    setuptools:
      - {license: MPL-2.0, reason: It vendors a validator of pyproject.toml. We use its wheel unmodified.}
      - {license: LGPL-3.0-or-later, reason: It vendors autocommand as source that a user can replace.}
    pywin32: {license: LGPL-2.1-only, reason: We never import the adodbapi that it carries.}
    numpy:
      - {license: GPL-3.0-or-later WITH GCC-exception-3.1, reason: The exception covers the Fortran runtime.}
      - {license: LGPL-2.1-or-later, reason: It links libquadmath dynamically.}
      - *msvc
    cupy-cuda12x:
      - {license: NOASSERTION, reason: Its copy of the Kokkos headers has no licence file. CuPy is an optional extra.}
      - *msvc
    cuda-toolkit: {license: NOASSERTION, reason: It holds no files and only names the packages below.}
    nvidia-cublas-cu12: &cuda {license: LicenseRef-Proprietary, reason: Users of the extra `gpu` install the CUDA toolkit under its own terms.}
    nvidia-cuda-nvrtc-cu12: *cuda
    nvidia-cuda-runtime-cu12: *cuda
    nvidia-cufft-cu12: *cuda
    nvidia-curand-cu12: *cuda
    nvidia-cusolver-cu12: *cuda
    nvidia-cusparse-cu12: *cuda
    nvidia-nvjitlink-cu12: *cuda
    onnxruntime:
      - {license: MPL-2.0, reason: It compiles in Eigen. We use its wheel unmodified.}
      - {license: MIT-CMU, reason: A permissive licence in its third-party notices.}
      - {license: CC-PDDC, reason: A permissive licence in its third-party notices.}
      - {license: curl, reason: A permissive licence in its third-party notices.}
      - {license: Unlicense, reason: A permissive licence in its third-party notices.}
      - {license: JSON, reason: In the notices of its fuzzing library. It is an optional extra.}
    pillow:
      - {license: MIT-CMU, reason: Its own permissive licence.}
      - {license: bzip2-1.0.6, reason: The permissive licence of a bundled library.}
      - {license: IJG, reason: The permissive licence of a bundled library.}
      - {license: libpng-1.6.35, reason: The permissive licence of a bundled library.}
      - {license: libpng-2.0, reason: The permissive licence of a bundled library.}
      - {license: libtiff, reason: The permissive licence of a bundled library.}
      - {license: MIT-Modern-Variant, reason: The permissive licence of a bundled library.}
      - {license: MIT-open-group, reason: The permissive licence of a bundled library.}
      - {license: BSD-4.3TAHOE, reason: The permissive licence of a bundled library.}
      - {license: GPL-2.0-only, reason: Its wheel for Windows quotes both of FreeType's licences. We take the permissive one.}
      - {license: TCL, reason: The permissive licence of a bundled library.}
    simplejpeg:
      - {license: IJG, reason: The permissive licence of libjpeg-turbo.}
      - {license: LicenseRef-Proprietary, reason: The non-commercial sentence is about an article that the IJG notice cites.}
    botocore:
      - {license: NOASSERTION, reason: Its copy of two modules of requests has no notice. Upstream they are Apache-2.0.}
      - {license: MPL-2.0, reason: It carries Mozilla's certificates. We use its wheel unmodified.}
    zensical-ui:
      - {license: OFL-1.1, reason: An icon font in the theme of the manual's site. We do not ship it.}
      - {license: NOASSERTION, reason: Another set of icons in that theme.}
    google-crc32c: {license: NOASSERTION, reason: Its libcrc32c has no notice. Upstream it is BSD-3-Clause.}
    check-jsonschema:
      - {license: AGPL-3.0-only, reason: It carries Renovate's schema as data. We only run it in development.}
      - {license: GPL-3.0-only, reason: It carries Snapcraft's schema as data. We only run it in development.}
    tensorflow:
      - {license: GPL-2.0-only, reason: It carries DUCC's licence text. We only run it as the oracle in tests.}
      - {license: NOASSERTION, reason: Many of its bundled headers have no notice. We compile none of them.}
    h5py: {license: NOASSERTION, reason: HDF5 has terms of its own. It comes only with TensorFlow.}

checks:
  forbidden:
    - {job: runtime, packages: ["cupy*", "nvidia-*", "cuda-*", "tensorflow*"]}
  api:
    ignore: [noxrig.*, "!noxrig.register", noxrig_bot, noxrig_licenses,  # the harness's modules are internal
      # So are these of tensorlet's, present and former.
      tensorlet.core, tensorlet.ops, tensorlet.execution, tensorlet.autodiff, tensorlet.datasets, tensorlet.formats,
      tensorlet.command.*, "!tensorlet.command.main", "tensorlet.data.[bdst]*",
      tensorlet.io.atomic, tensorlet.io.filesystem, tensorlet.io.paths, tensorlet.io.stream,
      tensorlet.train.locating, tensorlet.train.objects,
      "tensorlet.saved_model.[emprg]*", tensorlet.saved_model.signature, "!tensorlet.saved_model.rules.RULES",
      "tensorlet.distribute.[d-z]*", "tensorlet.distribute.c[ah]*",
      "!tensorlet.distribute.service", "tensorlet.distribute.service.[es]*", tensorlet.distribute.service.reading]
  doctests:
    setup: import numpy as np, tensorlet as tl
