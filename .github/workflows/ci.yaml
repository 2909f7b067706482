name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        targets: [lint test fs-demo, e2e demo, test KUBERNETES_VERSION=1.31.4, check-package]
    env:
      # `make test` always uses loopback.
      CLUSTER_BACKEND: kind
      RUSTUP_TOOLCHAIN: 1.95.0
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            .tools
            target/debug
          key: ${{ matrix.targets }}-${{ hashFiles('Cargo.lock', 'scripts/tools.sh', 'requirements-dev.txt') }}
      - run: make ${{ matrix.targets }}
      - if: startsWith(matrix.targets, 'lint')
        run: .tools/env/bin/cargo-deny --locked check advisories
      - if: startsWith(matrix.targets, 'lint')
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends prometheus && make check-alerts
