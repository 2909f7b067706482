#!/usr/bin/env bash
# Deploys the demo's production: prod/api, twelve pods behind a Service. Run it in `cluster.sh exec`.
# An argument names another namespace.
set -euo pipefail
: "${WORKLOAD_IMAGE:?run this through kind/cluster.sh exec}"
namespace=${1:-prod}

kubectl get namespace "$namespace" &>/dev/null || kubectl create namespace "$namespace" >/dev/null
kubectl apply -f - >/dev/null <<EOF
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: "$namespace", name: api}
spec:
  replicas: 12
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - {name: api, image: "$WORKLOAD_IMAGE:1"}
---
apiVersion: v1
kind: Service
metadata: {namespace: "$namespace", name: api}
spec:
  selector: {app: api}
  ports: [{port: 80}]
EOF

# On loopback there is no kubelet: pods exist but never start.
field=readyReplicas
[[ $CLUSTER_BACKEND != loopback ]] || field=replicas
kubectl -n "$namespace" wait deployment/api --for="jsonpath={.status.$field}=12" --timeout=3m >/dev/null
