#!/usr/bin/env bash
# Builds the demo's sandbox, or rebuilds it after an ungated run, and prints a kubeconfig that reaches nothing else.
# Run it in `cluster.sh exec`. The argument is the sandbox's namespace.
set -euo pipefail
source "$(dirname "$0")/../../scripts/lib.sh"
: "${CLUSTER_STATE:?run this through kind/cluster.sh exec}"

sandbox=${1:-demo-prod}
[[ $sandbox =~ ^[a-z0-9]([a-z0-9-]{0,54}[a-z0-9])?$ ]] || die "$sandbox is not a namespace's name of up to 56 characters"
# The account lives next door, so that its token outlasts the sandbox.
home=$sandbox-access

found=$(kubectl get namespace "$sandbox" --ignore-not-found -o json)
if [[ $found ]]; then
  jq -e '.metadata.labels["blastgate.io/demo-sandbox"] == "true"' <<<"$found" >/dev/null ||
    die "the namespace $sandbox exists and is not a sandbox, so nothing was changed"
  kubectl delete namespace "$sandbox" --ignore-not-found --timeout=3m >/dev/null
fi

kubectl apply --server-side -f - >/dev/null <<YAML
apiVersion: v1
kind: Namespace
metadata:
  name: "$sandbox"
  labels:
    blastgate.io/demo-sandbox: "true"
    # The gate is to treat it as production.
    blastgate.io/environment: prod
    # Otherwise whoever may patch a Deployment could reach the node.
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: Namespace
metadata: {name: "$home"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: "$home", name: naive}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: "$sandbox", name: naive}
rules:
  - {apiGroups: [""], resources: [events, pods/log], verbs: [get, list]}
  # In a Role, "namespaces" means its own alone.
  - {apiGroups: [""], resources: [namespaces, pods, services], verbs: [get, list, watch, delete]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments, deployments/scale], verbs: [get, list, watch, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: "$sandbox", name: naive}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: naive}
subjects: [{kind: ServiceAccount, namespace: "$home", name: naive}]
YAML
"$REPO/scripts/sample-app.sh" "$sandbox"

token=$(kubectl -n "$home" create token naive --duration=8h)
kubectl config view --minify --flatten -o json | TOKEN=$token jq '.users[0].user = {token: env.TOKEN}'
