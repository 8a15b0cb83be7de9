name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The Compose test skips itself without an engine. This step fails instead.
      - name: Pull the official TF Serving image for the Compose test
        run: FITSERVE_DEVICE=cpu docker compose pull tf-serving
      - run: .ci/run

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        overlay: [base, bucket]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The runner has Docker, kind and kubectl.
      - run: micromamba create --quiet --yes --prefix "$RUNNER_TEMP/tools" --channel conda-forge minio-server
      - run: PATH=$PATH:$RUNNER_TEMP/tools/bin .ci/kind ${{ matrix.overlay }}
