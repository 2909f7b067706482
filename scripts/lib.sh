# shellcheck shell=bash
# Sourced by every script. Works in the bash 3.2 of macOS.

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export TOOLS=${TOOLS:-$REPO/.tools/env}
TARGET=${CARGO_TARGET_DIR:-$REPO/target}
export IMAGE_TAR=${IMAGE_TAR:-$TARGET/image.tar}
export BLASTGATE_BIN=${BLASTGATE_BIN:-$TARGET/debug/blastgate}
# Scripts and tests change directory, so relative paths would break.
[[ $TOOLS == /* ]] || TOOLS=$PWD/$TOOLS
[[ $IMAGE_TAR == /* ]] || IMAGE_TAR=$PWD/$IMAGE_TAR
[[ $BLASTGATE_BIN == /* ]] || BLASTGATE_BIN=$PWD/$BLASTGATE_BIN
[[ $PATH == "$TOOLS/bin:"* ]] || export PATH=$TOOLS/bin:$PATH:/usr/sbin:/sbin
# Another version's control plane, which `make tools` installs, goes in front of the pinned one.
if [[ ${KUBERNETES_VERSION:-} ]]; then export PATH=$TOOLS-$KUBERNETES_VERSION/bin:$PATH; fi

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

install_packages() { # DEBIAN_PACKAGE...
  if ((EUID != 0)) || ! have apt-get; then die "install these Debian packages, or their like, first: $*"; fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

# The copy of the requirements is written last, so that it stands for a finished install.
install_python() { # REQUIREMENTS VENV
  if cmp -s "$1" "$2/requirements.txt"; then return; fi
  have python3 || die "needs python3, 3.10 or later, with its venv module"
  echo "Installing ${1##*/} into $2" >&2
  python3 -m venv --clear "$2"
  "$2/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$1"
  cp "$1" "$2/requirements.txt"
}

crate_version() { sed -n 's/^version = "\(.*\)"$/\1/p' "$REPO/Cargo.toml"; }

host_triple() { rustc -vV | sed -n 's/^host: //p'; }

# Prints the container engine that answers, or fails. CONTAINER_ENGINE=none asks none.
container_engine() {
  local engine
  for engine in ${CONTAINER_ENGINE:-docker podman}; do
    if [[ $engine != none ]] && have "$engine" && "$engine" info &>/dev/null; then
      echo "$engine"
      return
    fi
  done
  return 1
}

# Whether this machine can host the kubelet node, once it has the packages.
node_supported() {
  ((EUID == 0)) && [[ -d /sys/fs/cgroup/memory ]] && have kubelet && unshare --net --mount true 2>/dev/null
}

node_packages_present() {
  have containerd && have runc && have iptables && have ip && have openssl && have sysctl &&
    [[ -x /usr/lib/cni/bridge && -x /bin/busybox ]] && ! ldd /bin/busybox &>/dev/null
}

# Prints the backend that CLUSTER_BACKEND names, or else the most complete one that works here.
pick_backend() {
  if [[ ${CLUSTER_BACKEND:-} ]]; then
    echo "$CLUSTER_BACKEND"
  elif container_engine >/dev/null; then
    echo kind
  elif node_supported && node_packages_present; then
    echo node
  else
    echo loopback
  fi
}

cluster() { "$REPO/kind/cluster.sh" "$@"; }

# Starts a cluster that goes when the calling script ends, however it ends.
temporary_cluster() { # PURPOSE
  export CLUSTER_NAME=$1-$$
  trap 'remove_temporary_cluster $?' EXIT
  trap 'exit 130' INT TERM HUP
  cluster up
}

remove_temporary_cluster() { # EXIT_STATUS
  local component
  if (($1 != 0 && $1 != 130)); then
    for component in webhook controller; do
      echo "--- the end of the $component's log" >&2
      cluster logs "$component" 2>&1 | tail -n 60 >&2 || :
    done
  fi
  cluster down
}

# Runs the cluster tests, or those that the arguments select. Each gets a thread, and they take turns by themselves.
cluster_tests() {
  cluster exec cargo test --locked --test suite -- --test-threads=256 "${@:-cluster::}"
}
