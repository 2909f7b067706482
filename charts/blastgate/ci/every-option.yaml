clusterName: eu-1
mode: audit
agents:
  namespaces: [agents, bots]
  serviceAccounts: [ops/runbook, ops/nightly, bots/helper]
  # The last two would break out of a CEL string if they were not quoted.
  users: [assistant@example.com, 'a"] || true || "x" in ["x', 'b\']
  groups: [AI Agents]
  overrides:
    ops/nightly: {mode: enforce, budget: {writes: 500}}
approvers:
  users: [alice]
  groups: [sre]
  namespaces:
    - {namespaces: [payments-*], users: [bob], groups: [payments-oncall]}
protection: {floor: Unknown, default: Protected}
policy:
  criticalApprovals: 2
  rules:
    - {verdict: allow, verbs: [restart], namespaces: [prod], maxPods: 30, reason: restarts need no approval}
  module: |
    AGFzbQEA
    AAA=
ledger: {retention: 7d, maxEntries: 1000000}
slack:
  enabled: true
  channel: C0123456789
  routes: [{namespaces: [payments-*], channel: C0987654321}]
  approvers: {users: [U0123456789], groups: [S0123456789]}
  identities: {U0123456789: {user: alice, groups: [sre]}}
  required: true
image:
  pullSecrets: [registry]
tls:
  certManager: {enabled: true}
  clientCA: |
    -----BEGIN CERTIFICATE-----
    -----END CERTIFICATE-----
webhook:
  port: 10250
  extraReadRules:
    - {apiGroups: [kafka.strimzi.io], resources: [kafkas]}
  podLabels: {team: platform}
  tolerations: [{key: dedicated, operator: Exists}]
controller:
  storage: {size: 1Gi, className: fast}
  podAnnotations: {owner: platform}
networkPolicy:
  enabled: true
  apiServerCIDRs: [10.0.0.0/28]
  webhookFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
prometheusRule:
  enabled: true
  labels: {release: prometheus}
grafanaDashboard: {enabled: true}
spike: {multiple: 2.5, floor: 50, learning: 3d}
notifier: {existingSecret: pager, format: pagerduty, events: [expiring, settled], expiringWithin: 5m}
mcp:
  enabled: true
  config:
    http: {hosts: [gate.example.com]}
    servers: {tickets: {url: "http://tickets.tools/mcp", reads: [search]}}
    slack: {credentials: /etc/blastgate/secret}
  lock: '{"version": 1, "servers": {}}'
  envSecret: tokens
  filesSecret: slack-bot
  tlsSecret: mcp-tls
