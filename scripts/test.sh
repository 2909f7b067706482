#!/usr/bin/env bash
# Runs every test, with the debug build as the gate of a fresh loopback cluster.
# Arguments go to the test binaries.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$REPO"

opa test policy
# The example reads the clock, so only its own tests, which set the clock, hold with it.
opa test policy examples/policy --run change_window
scripts/browser.sh
scripts/agent-env.sh
"$TOOLS-agent/bin/python" -m pytest --quiet examples/incident-agent
scripts/mcp-tools.sh

# These go first, and have the cores to themselves.
cargo test --locked -- --skip cluster:: "$@"

if ! have kube-apiserver; then
  echo "This platform has no API server to run on loopback, so the cluster tests run in kind." >&2
  exec scripts/e2e.sh "$@"
fi

export CLUSTER_BACKEND=loopback
temporary_cluster test
cluster install
cluster_tests "$@"
