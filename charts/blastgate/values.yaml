# docs/install.md describes every value. None is required.

# Shown on every record and card.
clusterName: ""

# enforce, or audit: record the verdict and let the write through.
mode: enforce

# Whose writes are gated. Everyone else's never reach the gate.
agents:
  # Every service account in these namespaces.
  namespaces: [agents]
  # Further service accounts, as namespace/name.
  serviceAccounts: []
  users: []
  groups: []
  # For one agent, by username or namespace/name:
  #   agents/nightly: {mode: audit, budget: {writes: 500}}
  overrides: {}

# Create the agents' namespaces where they are missing. They are kept on uninstall.
createAgentNamespaces: true

# Who may decide. Cluster admins already may.
approvers:
  users: []
  groups: []
  # People who may decide only for some namespaces:
  #   - {namespaces: [payments-*], groups: [payments-oncall]}
  namespaces: []

protection:
  # The least protection that any namespace has: "", Unknown or Protected.
  floor: ""
  # What a namespace with no sign is: Unknown, Protected or Unprotected.
  default: Unknown
  # The words are looked for in these labels and in the namespace's name.
  labels: [blastgate.io/environment, environment, env]
  protectedWords: [prod, production, prd, live]
  unprotectedWords: [dev, development, test, staging, qa, sandbox, preview]
  protectedNamespaces: [kube-*]

policy:
  # Above this many pods, an action needs approval in any namespace.
  maxPods: 25
  # How many people must approve a critical action.
  criticalApprovals: 1
  # Standing rules:
  #   - {verdict: allow, verbs: [restart], namespaces: [prod], reason: restarts need no approval}
  rules: []
  # Your own policy, as the base64 text of a wasm module...
  module: ""
  # ...or as a ConfigMap in the release's namespace with the binary key policy.wasm.
  existingConfigMap: ""

approval:
  timeout: 30m
  # Open approvals per agent.
  maxOpen: 20

# Caps per run.
budget:
  writes: 100
  entities: 50
  systems: 5
  pods: 200
  denials: 50

# The fleet pause: freezes an agent, or all of them, when an hour's changes pass a multiple of the usual.
spike:
  enabled: true
  multiple: 2
  # No hour with at most this many changes is a spike, for one agent and for the fleet.
  floor: 100
  fleetFloor: 300
  # For this long after its first change an agent has the cold floor, and the fleet has no limit.
  learning: 7d
  coldFloor: 500

# Posts what a person should hear about to a URL.
notifier:
  # A Secret in the release's namespace with the key url, and optionally headers, routingKey and ca.crt.
  existingSecret: ""
  # json, or pagerduty.
  format: json
  events: [parked, expiring, timed_out, settled, exhausted, resumed, frozen, unfrozen, spike]
  # How long before its end a request is expiring.
  expiringWithin: 10m

# How much of the ledger stays in etcd. The file on the volume keeps all of it.
ledger:
  retention: 168h
  maxEntries: 10000
  # The head (SEQ:HASH) of your backup. Old lines up to it are removed from the file.
  archivedThrough: ""

# Cards, App Home and /gate. docs/slack.md has the set-up.
slack:
  enabled: false
  # A Secret in the release's namespace with the keys bot-token and app-token.
  existingSecret: blastgate-slack
  # A channel's id, such as C0123456789.
  channel: ""
  # The first that fits takes the place of the channel:
  #   - {namespaces: [payments-*], channel: C0987654321}
  routes: []
  # Ids of members (U...) and user groups (S...). They may decide, grant, freeze and resume.
  approvers:
    users: []
    groups: []
  # Who a member is in Kubernetes. Where policy wants two people or names them, only these count:
  #   U0123456789: {user: alice@example.com, groups: [sre]}
  identities: {}
  # Retire a request whose card cannot be delivered, instead of leaving it to kubectl.
  required: false

image:
  repository: localhost/blastgate
  tag: dev
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# By default the webhook makes and rotates its own certificate.
tls:
  # A Secret with tls.crt, tls.key and ca.crt for blastgate-webhook.<namespace>.svc.
  existingSecret: ""
  certManager:
    enabled: false
    # Empty: the chart makes an authority of its own.
    issuerRef: {}
  # PEM. If set, callers must show a client certificate from this authority.
  clientCA: ""

webhook:
  replicas: 2
  # The pods' port, which the API server must be able to reach.
  port: 8443
  # Let the webhook read what the cluster's `view` role reads, which covers most custom resources.
  readViewRoles: true
  # Further kinds that it may read to follow owner references:
  #   - {apiGroups: [kafka.strimzi.io], resources: [kafkas]}
  extraReadRules: []
  # Enough for the largest cluster that Kubernetes supports. See docs/performance.md.
  resources:
    requests: {cpu: 50m, memory: 160Mi}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

controller:
  # Kubernetes does not let these change after the first install.
  storage:
    size: 5Gi
    # Empty: the cluster's default class.
    className: ""
  resources:
    requests: {cpu: 20m, memory: 80Mi}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The MCP gateway. docs/mcp.md has the set-up.
mcp:
  enabled: false
  # What mcp.yaml would hold.
  config: {}
  # The text of the file that `blastgate mcp accept` writes: --set-file mcp.lock=mcp.yaml.lock
  lock: ""
  # Secrets in the release's namespace: one whose keys are the variables in the config,
  # one that is mounted at /etc/blastgate/secret, and one with tls.crt and tls.key.
  envSecret: ""
  filesSecret: ""
  tlsSecret: ""
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Set these to null where the platform assigns them, as OpenShift does.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

networkPolicy:
  enabled: false
  # The addresses that the API server calls webhooks from.
  apiServerCIDRs: []
  # Further peers that may call the webhook, such as a konnectivity agent.
  webhookFrom: []
  # Peers that may read metrics. Empty: anyone.
  metricsFrom: []
  # Peers that may call the MCP gateway. Empty: anyone.
  mcpFrom: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Alerts for the Prometheus operator.
prometheusRule:
  enabled: false
  labels: {}

# The dashboard, in a ConfigMap with the label that Grafana's sidecar looks for.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
