#!/usr/bin/env bash
# Runs the cluster tests against the image and the chart, on kind or the kubelet node.
# Arguments go to the test binary, in place of the filter `cluster::`.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$REPO"

if [[ -z ${CLUSTER_BACKEND:-} ]]; then
  if container_engine >/dev/null; then
    CLUSTER_BACKEND=kind
  elif node_supported; then
    CLUSTER_BACKEND=node
  else
    die "running pods needs Docker or Podman, or else root and cgroup v1; \`make test\` needs neither"
  fi
fi
export CLUSTER_BACKEND
if [[ $CLUSTER_BACKEND == node ]]; then scripts/node-packages.sh; fi
scripts/browser.sh
scripts/agent-env.sh
scripts/mcp-tools.sh
# On the node, Chromium shares a network with the pods, and drops its requests whenever one starts or stops.
if [[ $CLUSTER_BACKEND == node ]] && ! (($#)); then set -- cluster:: --skip cluster::page::; fi

# Build first: the node's network has no route to a registry.
cargo test --locked --test suite --no-run
scripts/image.sh
temporary_cluster e2e
cluster install
cluster_tests "$@"
