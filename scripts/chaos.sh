#!/usr/bin/env bash
# Runs tests/chaos against the debug build, or BLASTGATE_BIN, on a fresh loopback cluster.
# Arguments go to the harness.
set -euo pipefail
[[ ${BLASTGATE_BIN:-} ]] || (cd "$(dirname "$0")/.." && cargo build --locked)
source "$(dirname "$0")/lib.sh"
cd "$REPO"

export CLUSTER_BACKEND=loopback CLUSTER_ROOT=${CLUSTER_ROOT:-/tmp/blastgate-$EUID}
temporary_cluster chaos
# In namespaces of its own, any user can mount a small volume for the ledger, and it goes when they do.
cluster exec unshare --map-root-user --mount env PYTHONPATH=tests "$TOOLS-python/bin/python" -B -m chaos "$@"
