# shellcheck shell=bash
# What every backend shares: the cluster's environment, waiting, and the Helm release.

export CLUSTER_NAME=${CLUSTER_NAME:-blastgate}
[[ $CLUSTER_NAME =~ ^[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?$ ]] ||
  die "CLUSTER_NAME must be 1 to 32 lower-case letters, digits and dashes, not '$CLUSTER_NAME'"

# The state follows from the name alone, so a command run in one cluster can start another.
# Keep the path short: Unix sockets live here.
export CLUSTER_ROOT=${CLUSTER_ROOT:-/tmp/blastgate-$EUID}
export CLUSTER_STATE=$CLUSTER_ROOT/$CLUSTER_NAME
[[ ! -e $CLUSTER_ROOT || -O $CLUSTER_ROOT ]] || die "$CLUSTER_ROOT belongs to someone else; set CLUSTER_ROOT"

export KUBECONFIG=$CLUSTER_STATE/kubeconfig KUBECACHEDIR=$CLUSTER_STATE/cache
export WORKLOAD_IMAGE=localhost/workload
GATE_NAMESPACE=blastgate-system
# Any of these would send a client to some other cluster.
unset "${!HELM_KUBE@}" HELM_NAMESPACE KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT KUBERNETES_MASTER

create_state() {
  (umask 077 && mkdir -p "$CLUSTER_ROOT")
  mkdir -p "$CLUSTER_STATE/log"
  echo "$CLUSTER_BACKEND" >"$CLUSTER_STATE/backend"
}

# Runs a command where the API server can be reached. The node has a network of its own.
reach() { "$@"; }

# Backends replace this to end a wait that can no longer succeed.
check_alive() { :; }

gate_kubectl() { reach kubectl --namespace "$GATE_NAMESPACE" "$@"; }

wait_for() { # WHAT COMMAND...
  local output end=$((SECONDS + ${CLUSTER_TIMEOUT:-180}))
  until output=$("${@:2}" 2>&1); do
    check_alive
    ((SECONDS < end)) || die "timed out waiting for $1. $output"
    sleep 0.2
  done
}

helm_install() { # HELM_ARGS...
  # Given no values, Helm would keep the last ones.
  [[ $* == *reuse-values* ]] || set -- --reset-values "$@"
  reach helm upgrade --install blastgate "${CHART:-$REPO/charts/blastgate}" \
    --namespace "$GATE_NAMESPACE" --create-namespace --hide-notes "$@"
}

# Whether the API server gets an answer from both webhooks. A refusal is an answer too.
# The doubled flag takes the path of an agent's dry run, whoever the agents are.
gate_answers() {
  dry_run_answered "/api/v1/namespaces/default/configmaps?dryRun=All&dryRun=All" v1 ConfigMap &&
    dry_run_answered "/apis/blastgate.io/v1alpha1/freezes?dryRun=All" blastgate.io/v1alpha1 Freeze &&
    # Without a caBundle, a success only means that the registration has not taken effect yet.
    [[ $(reach kubectl get validatingwebhookconfiguration blastgate -o jsonpath='{..caBundle}') ]]
}

dry_run_answered() { # PATH API_VERSION KIND
  local answer
  answer=$(printf '{"apiVersion": "%s", "kind": "%s", "metadata": {"name": "blastgate-probe"}, "spec": {}}' "$2" "$3" |
    reach kubectl create --raw "$1" -f - 2>&1) && return
  echo "$answer"
  [[ $answer == *"denied the request"* || $answer == *"is invalid"* ]]
}
