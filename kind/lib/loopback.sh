# shellcheck shell=bash
# etcd, an API server and a controller manager on 127.0.0.1, for any Linux user.
# Pods are created but never run, so the gate runs as two host processes under its service accounts.

source "$REPO/kind/lib/process.sh"
source "$REPO/kind/lib/control-plane.sh"

PROCESSES=(webhook controller kube-controller-manager kube-apiserver etcd)
PORTS=(etcd etcd-peer api webhook-https webhook-ops controller-ops controller-archive)

# Takes a block of ports below the ephemeral range that no socket uses and no cluster has claimed.
claim_ports() {
  local base i used
  used=$(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null || :)
  while :; do
    base=$((20000 + RANDOM % 1000 * 10))
    for i in "${!PORTS[@]}"; do
      [[ $used != *$(printf ':%04X ' $((base + i)))* ]] || continue 2
    done
    grep -qsx "$base" "$CLUSTER_ROOT"/*/ports || break
  done
  echo "$base" >"$CLUSTER_STATE/ports"
}

port() { # NAME
  local i
  for i in "${!PORTS[@]}"; do
    if [[ ${PORTS[i]} == "$1" ]]; then echo $(($(<"$CLUSTER_STATE/ports") + i)); fi
  done
}

check_alive() {
  local name
  for name in "${PROCESSES[@]}"; do
    if [[ -e $CLUSTER_STATE/$name.pid ]] && ! running "$name"; then
      rm -f "$CLUSTER_STATE/$name.pid"
      die "$name exited: $(tail -n 5 "$CLUSTER_STATE/log/$name.log")"
    fi
  done
}

cluster_up() {
  if running etcd && running kube-apiserver && running kube-controller-manager; then return; fi
  have kube-apiserver || die "no kube-apiserver: run \`make tools\` on x86-64 Linux, or start Docker for kind"
  cluster_down
  rm -rf "$CLUSTER_STATE"
  create_state
  claim_ports
  write_credentials 127.0.0.1 "$(port api)"

  local client peer
  client=http://127.0.0.1:$(port etcd) peer=http://127.0.0.1:$(port etcd-peer)
  spawn etcd etcd --data-dir="$CLUSTER_STATE/etcd" --listen-client-urls="$client" --advertise-client-urls="$client" \
    --listen-peer-urls="$peer" --initial-advertise-peer-urls="$peer" --initial-cluster="default=$peer"
  # A Service's endpoint may not be a loopback address, hence no reconciler.
  spawn kube-apiserver "${API_SERVER[@]}" --etcd-servers="$client" --secure-port="$(port api)" \
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
  wait_for "the API server" kubectl get --raw /readyz
  spawn kube-controller-manager "${CONTROLLER_MANAGER[@]}"
  wait_for "the controller manager" controllers_ready
}

cluster_down() {
  local name
  for name in "${PROCESSES[@]}"; do terminate "$name"; done
}

cluster_exec() { exec "$@"; }

gate_install() {
  local version failed=false
  [[ -x $BLASTGATE_BIN ]] || die "$BLASTGATE_BIN is missing; run \`cargo build\` or set BLASTGATE_BIN"
  # The webhook has swapped the Service in its registrations for a URL, and Helm may not add it back
  # beside that. So put the Service back first, with the webhook paused, which keeps its state.
  trap 'signal CONT webhook' EXIT
  signal STOP webhook
  restore_service validatingwebhookconfiguration
  restore_service mutatingwebhookconfiguration
  helm_install "$@" || failed=true
  signal CONT webhook
  if $failed; then
    if running webhook; then wait_for "the gate to answer" gate_answers; fi
    return 1
  fi

  # Like pods, the processes restart only if their program or its flags have changed.
  version="$(cksum <"$BLASTGATE_BIN") $(tls_flag) $(gate_kubectl get serviceaccount blastgate-webhook -o jsonpath='{.metadata.uid}')"
  if ! grep -qsxF "$version" "$CLUSTER_STATE/installed"; then
    gate_stop webhook
    gate_stop controller
  fi
  echo "$version" >"$CLUSTER_STATE/installed"
  gate_start webhook
  gate_start controller
}

restore_service() { # KIND
  local live
  live=$(kubectl get "$1" blastgate --ignore-not-found -o json)
  [[ $live ]] || return 0
  jq --arg namespace "$GATE_NAMESPACE" \
    '.webhooks[].clientConfig = {service: {namespace: $namespace, name: "blastgate-webhook", port: 443}}' <<<"$live" |
    kubectl replace -f - >/dev/null
}

tls_flag() {
  gate_kubectl get deployment blastgate-webhook -o json |
    jq -r '.spec.template.spec.containers[0].args[] | select(startswith("--tls-secret="))'
}

gate_start() { # COMPONENT
  running "$1" || launch "$1"
  wait_for "the $1" serving "$1"
  if [[ $1 == webhook ]]; then wait_for "the gate to answer" gate_answers; fi
}

launch() { # COMPONENT
  local token flags tls config=$CLUSTER_STATE/$1.kubeconfig
  token=$(gate_kubectl create token "blastgate-$1" --duration=720h)
  write_kubeconfig "$config" "https://127.0.0.1:$(port api)" "blastgate-$1" "token: $token"
  if [[ $1 == webhook ]]; then
    tls=$(tls_flag)
    flags=(--listen="$(gate_address webhook https)" --url="https://$(gate_address webhook https)" ${tls:+"$tls"})
  else
    mkdir -p "$CLUSTER_STATE/ledger"
    flags=(--ledger-dir="$CLUSTER_STATE/ledger" --archive-listen="$(gate_address controller archive)")
  fi
  MIMALLOC_ALLOW_THP=0 TOKIO_WORKER_THREADS=2 KUBECONFIG=$config spawn "$1" "$BLASTGATE_BIN" "$1" \
    --namespace="$GATE_NAMESPACE" --ops-listen="$(gate_address "$1" ops)" "${flags[@]}"
}

serving() { # COMPONENT
  KUBECONFIG=/dev/null kubectl --server "http://$(gate_address "$1" ops)" --request-timeout=2s get --raw /readyz
}

gate_stop() { terminate "$1"; }
gate_logs() { cat "$CLUSTER_STATE/log/$1.log"; }
gate_ledger() { cat "$CLUSTER_STATE/ledger/ledger.jsonl"; }
gate_address() { echo "127.0.0.1:$(port "$1-$2")"; }
