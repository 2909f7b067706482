#!/usr/bin/env bash
# Installs the reference agent, editable and with its tests' packages, into $TOOLS-agent, unless it is there.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

package=$REPO/examples/incident-agent
venv=$TOOLS-agent
# An editable install points at one checkout, so the path is part of what is wanted.
wanted=$(echo "$package" && cat "$package/pyproject.toml" "$package/constraints.txt")
if [[ -e $venv/installed && $(<"$venv/installed") == "$wanted" ]]; then exit; fi

python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "the reference agent needs Python 3.11 or later"
echo "Installing the reference agent into $venv" >&2
python3 -m venv --clear "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
  --constraint "$package/constraints.txt" --editable "${package}[test]"
echo "$wanted" >"$venv/installed"
