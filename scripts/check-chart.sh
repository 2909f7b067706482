#!/usr/bin/env bash
# Checks the chart without a cluster: it lints, renders the same twice, and refuses bad values by name.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

CHART=$REPO/charts/blastgate
export KUBECONFIG=/dev/null

render() { helm template blastgate "$CHART" --namespace blastgate-system "$@"; }

refuses() { # CAUSE VALUES
  local output
  if output=$(render --values - <<<"$2" 2>&1); then die "the chart accepted $2"; fi
  [[ $output == *"$1"* ]] || die "the refusal of $2 does not name $1: $output"
}

for values in "$CHART/values.yaml" "$CHART"/ci/*.yaml; do
  helm lint --strict --quiet "$CHART" --namespace blastgate-system --values "$values"
  first=$(render --values "$values")
  [[ $first == "$(render --values "$values")" ]] || die "$values renders differently each time"
done

refuses "'agent' not allowed" 'agent: {namespaces: [bots]}'
refuses /mode 'mode: enforced'
refuses /approval/timeout 'approval: {timeout: 30}'
refuses /approval/timeout 'approval: {timeout: 0m}'
refuses /budget/writes 'budget: {writes: -1}'
refuses /spike/multiple 'spike: {multiple: 0.5}'
refuses /notifier/events/0 'notifier: {events: [parkd]}'
refuses /protection/floor 'protection: {floor: Unprotected}'
refuses /policy/rules/0 'policy: {rules: [{verdict: allow, namespace: prod}]}'
refuses /policy/module 'policy: {module: "package blastgate; allow := true"}'
refuses /agents/namespaces/0 'agents: {namespaces: [Agents]}'
refuses /agents/namespaces/0 'agents: {namespaces: ["a\") || true || (\""]}'
refuses /agents/serviceAccounts/0 'agents: {serviceAccounts: ["ops:bot"]}'
refuses /agents/users/0 'agents: {users: ["bot "]}'
refuses /agents/groups/0 'agents: {groups: ["a\nb"]}'
refuses "own namespace" 'agents: {namespaces: [blastgate-system]}'
refuses kube-system 'agents: {namespaces: [kube-system]}'
refuses "the gate itself" 'agents: {serviceAccounts: [blastgate-system/blastgate-controller]}'
refuses agents.serviceAccounts 'agents: {users: ["system:serviceaccount:ops:bot"]}'
refuses "own components" 'agents: {groups: ["system:authenticated"]}'
refuses "lower case" 'agents: {groups: ["system:serviceaccounts:Bots"]}'
refuses "not an agent" 'agents: {overrides: {agents/Bot: {mode: audit}}}'
refuses "not an agent" 'agents: {overrides: {agnets/bot: {mode: audit}}}'
refuses "no users and no groups" 'approvers: {namespaces: [{namespaces: [prod]}]}'
refuses "not both" 'policy: {module: AGFzbQ==, existingConfigMap: mine}'
refuses "not both" 'tls: {existingSecret: mine, certManager: {enabled: true}}'
refuses apiServerCIDRs 'networkPolicy: {enabled: true}'
refuses /slack/channel 'slack: {channel: "#ops"}'
refuses /slack/approvers/users/0 'slack: {approvers: {users: ["@alice"]}}'
refuses "needs slack.enabled" 'slack: {required: true}'
refuses slack.channel 'slack: {enabled: true}'
refuses slack.approvers 'slack: {enabled: true, channel: C01}'
refuses clusterName 'slack: {enabled: true, channel: C01, approvers: {users: [U01]}}'
refuses mcp.config.servers 'mcp: {enabled: true}'
refuses "'server' not allowed" 'mcp: {enabled: true, config: {server: {}}}'
refuses "no files to offer" 'mcp: {enabled: true, config: {filesystem: {}}}'
refuses "give its url" 'mcp: {enabled: true, config: {servers: {a: {command: [npx]}}}}'
refuses mcp.lock 'mcp: {enabled: true, config: {servers: {a: {url: "http://a", reads: [b]}}}}'
refuses mcp.filesSecret 'mcp: {enabled: true, config: {slack: {credentials: x}}}'

[[ $(render) != *blastgate-mcp* ]] || die "the gateway is part of a default install"
