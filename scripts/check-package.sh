#!/usr/bin/env bash
# Installs the packaged crate, and then the last commit by its git URL, outside the checkout.
# Each plays the demo's incident, with the packaged chart, on a cluster of its own.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

"$REPO/scripts/package.sh"
package=blastgate-$(crate_version)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$TARGET/package/$package".{crate,tgz} "$work/"
cd "$work"
tar --extract --file "$package.crate"

install_and_play() ( # NAME CARGO_INSTALL_ARGS...
  # The debug profile shares its dependencies with the tests.
  cargo install --locked --debug --target-dir "$TARGET" --root "$work/$1" "${@:2}"
  export BLASTGATE_BIN=$work/$1/bin/blastgate CHART=$work/$package.tgz CLUSTER_BACKEND=loopback
  temporary_cluster "$1"
  cluster exec "$REPO/scripts/incident.sh"
)

install_and_play crate --path "$package"
install_and_play git --git "file://$REPO" --rev "$(git -C "$REPO" rev-parse HEAD)" blastgate
