apiVersion: v2
name: blastgate
description: A deterministic gate between AI agents and Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
# Custom resources have field selectors from 1.31.
kubeVersion: ">=1.31.0-0"
keywords: [admission, agents, policy, approval]
