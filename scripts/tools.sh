#!/usr/bin/env bash
# Installs the pinned tools from conda-forge into $TOOLS (.tools/env), unless they are there.
# The Python ones go into $TOOLS-python.
# With the argument `page`, installs Node and the page's linters into $TOOLS-page instead.
# With `kubernetes`, installs the control plane of $KUBERNETES_VERSION into $TOOLS-$KUBERNETES_VERSION.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

VENV=$TOOLS-python
pins=(
  actionlint=1.7.12
  cargo-deny=0.19.0
  jq=1.8.2
  kubernetes-client=1.34.3
  kubernetes-helm=4.2.0
  kubernetes-kind=0.31.0
  opa=1.17.0
  regal=0.39.0
  shellcheck=0.11.0
)
# Other platforms run their clusters in kind.
if [[ $(uname -sm) == "Linux x86_64" ]]; then
  pins+=(coredns=1.8.4 etcd=3.4.16 kubernetes-node=1.34.3 kubernetes-server=1.34.3)
fi
# Apart from the rest, because Node brings an `openssl` that would hide the system's.
if [[ ${1:-} == page ]]; then
  TOOLS=$TOOLS-page
  pins=(biome=2.4.10 nodejs=22.12.0 typescript=5.9.3)
fi
if [[ ${1:-} == kubernetes ]]; then
  TOOLS=$TOOLS-$KUBERNETES_VERSION
  pins=("kubernetes-server=$KUBERNETES_VERSION")
fi

installed() {
  local pin
  for pin in "${pins[@]}"; do
    compgen -G "$TOOLS/conda-meta/${pin/=/-}-*.json" >/dev/null || return
  done
}

install_with_conda() { # CLIENT
  local verb=create
  [[ ! -e $TOOLS/conda-meta/history ]] || verb=install
  "$1" "$verb" --yes --quiet --prefix "$TOOLS" --override-channels --channel conda-forge "${pins[@]}"
}

install_with_rattler() {
  "$VENV/bin/python" "$REPO/scripts/rattler-install.py" "$TOOLS" "${pins[@]}"
}

install_python "$REPO/requirements-dev.txt" "$VENV"
if installed; then exit; fi
echo "Installing the pinned tools into $TOOLS" >&2
if client=$(type -P micromamba || type -P mamba || type -P conda); then
  install_with_conda "$client"
else
  install_with_rattler
fi
installed || die "some of these are still missing from $TOOLS: ${pins[*]}"
