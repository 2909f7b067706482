#!/usr/bin/env bash
# Installs the official MCP clients, filesystem server and conformance suite that the gateway's tests run.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

"$REPO/scripts/tools.sh" page
install_python "$REPO/tests/python/requirements-mcp.txt" "$TOOLS-mcp"

cd "$REPO/tests/node"
if cmp -s package-lock.json node_modules/installed.json; then exit; fi
PATH=$TOOLS-page/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund --loglevel error
cp package-lock.json node_modules/installed.json
