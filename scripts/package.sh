#!/usr/bin/env bash
# Writes the crate and the chart to target/package/.
# With IMAGE=REPOSITORY, the chart's default image is that repository at this version.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$REPO"

version=$(crate_version)
for field in version appVersion; do
  grep -qx "$field: $version" charts/blastgate/Chart.yaml || die "Chart.yaml's $field is not the crate's, $version"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R charts/blastgate "$work/"
if [[ ${IMAGE:-} ]]; then
  sed -e "s|^  repository: localhost/blastgate$|  repository: $IMAGE|" -e "s|^  tag: dev$|  tag: \"$version\"|" \
    charts/blastgate/values.yaml >"$work/blastgate/values.yaml"
fi
helm package "$work/blastgate" --destination "$TARGET/package"
# `make check-package` builds it, as its users would.
cargo package --locked --no-verify
