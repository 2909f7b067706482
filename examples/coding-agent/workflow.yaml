name: Checks

on:
  pull_request:

permissions:
  contents: read

jobs:
  blastgate:
    name: Credentials and dependencies in this change
    runs-on: ubuntu-24.04
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      # Set these two repository variables to your copy of blastgate, and a commit of it.
      SOURCE: ${{ vars.BLASTGATE_GIT_URL }}
      REVISION: ${{ vars.BLASTGATE_REVISION }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/blastgate
          key: blastgate-${{ vars.BLASTGATE_REVISION }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$SOURCE" --rev "$REVISION" blastgate
      - name: Take the allowed matches from the base, so that a change cannot allow its own
        run: git show "$BASE:.blastgate-allow" > .blastgate-allow || true
      - run: blastgate scan --range "$BASE...HEAD"

  history:
    name: Credentials in any commit
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: docker://ghcr.io/gitleaks/gitleaks:v8.24.2
        with:
          args: git --redact --verbose .

  audit:
    name: Lock files and known vulnerabilities
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - if: hashFiles('Cargo.toml') != ''
        run: |
          cargo fetch --locked
          cargo install --locked cargo-audit
          cargo audit
      - if: hashFiles('package.json') != ''
        run: |
          npm ci --ignore-scripts
          npm audit --audit-level=high
      - if: hashFiles('uv.lock') != ''
        run: |
          pipx run uv export --locked --no-emit-project --output-file "$RUNNER_TEMP/locked.txt"
          pipx run pip-audit --disable-pip --requirement "$RUNNER_TEMP/locked.txt"
      - if: hashFiles('requirements.txt') != ''
        run: pipx run pip-audit --requirement requirements.txt
