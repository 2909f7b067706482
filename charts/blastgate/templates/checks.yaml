{{- /* Refuses the mistakes that values.schema.json cannot express. Renders nothing. */}}
{{- $agents := .Values.agents }}
{{- $namespaces := $agents.namespaces | default list }}
{{- $accounts := $agents.serviceAccounts | default list }}

{{- if has .Release.Namespace $namespaces }}
{{- fail (printf "agents.namespaces: %s is the gate's own namespace; install the gate in another, such as blastgate-system" .Release.Namespace) }}
{{- end }}
{{- if has "kube-system" $namespaces }}
{{- fail "agents.namespaces: kube-system holds the cluster's own controllers; name single accounts in agents.serviceAccounts" }}
{{- end }}

{{- range list "webhook" "controller" "mcp" }}
{{- if has (printf "%s/blastgate-%s" $.Release.Namespace .) $accounts }}
{{- fail (printf "agents.serviceAccounts: %s/blastgate-%s is the gate itself" $.Release.Namespace .) }}
{{- end }}
{{- end }}

{{- range $agents.users }}
{{- if hasPrefix "system:serviceaccount:" (lower .) }}
{{- fail (printf "agents.users: %q is a service account; list it in agents.serviceAccounts as namespace/name" .) }}
{{- end }}
{{- end }}

{{- range $agents.groups }}
{{- if has . (list "system:authenticated" "system:nodes" "system:serviceaccounts" "system:serviceaccounts:kube-system") }}
{{- fail (printf "agents.groups: %s holds the cluster's own components, which must carry on while the gate is down" .) }}
{{- end }}
{{- if and (hasPrefix "system:" (lower .)) (ne . (lower .)) }}
{{- fail (printf "agents.groups: %q would match nobody; write it in lower case" .) }}
{{- end }}
{{- end }}

{{- /* With groups, any username may be an agent's. */}}
{{- range $key, $_ := empty $agents.groups | ternary $agents.overrides dict }}
{{- $account := regexReplaceAll "^system:serviceaccount:([^:]+):" $key "${1}/" }}
{{- $inNamespace := and (has (dir $account) $namespaces) (regexMatch "^[a-z0-9-]+/[a-z0-9.-]+$" $account) }}
{{- if not (or $inNamespace (has $account $accounts) (has $key ($agents.users | default list))) }}
{{- fail (printf "agents.overrides: %q is not an agent; use a name from agents.users, or namespace/name of an agent's service account" $key) }}
{{- end }}
{{- end }}

{{- range $i, $entry := .Values.approvers.namespaces }}
{{- if not (or $entry.users $entry.groups) }}
{{- fail (printf "approvers.namespaces[%d] names no users and no groups" $i) }}
{{- end }}
{{- end }}

{{- if and .Values.policy.module .Values.policy.existingConfigMap }}
{{- fail "set policy.module or policy.existingConfigMap, not both" }}
{{- end }}
{{- if and .Values.tls.existingSecret .Values.tls.certManager.enabled }}
{{- fail "set tls.existingSecret or tls.certManager.enabled, not both" }}
{{- end }}
{{- with .Values.slack }}
{{- if and .required (not .enabled) }}
{{- fail "slack.required needs slack.enabled" }}
{{- end }}
{{- if and .enabled (not (and .channel .existingSecret)) }}
{{- fail "slack.enabled needs slack.channel, a channel's id such as C0123456789, and slack.existingSecret" }}
{{- end }}
{{- if and .enabled (not (or .approvers.users .approvers.groups)) }}
{{- fail "slack.enabled needs slack.approvers.users or .groups, or nobody could press a button" }}
{{- end }}
{{- if and .enabled (not $.Values.clusterName) }}
{{- fail "slack.enabled needs clusterName, so that a card says which cluster it is about" }}
{{- end }}
{{- if and .enabled (has .existingSecret (list "blastgate-keys" (include "blastgate.tlsSecret" $))) }}
{{- fail "slack.existingSecret is a Secret that the webhook reads; give the Slack tokens one of their own" }}
{{- end }}
{{- end }}
{{- with .Values.networkPolicy }}
{{- if and .enabled (not (or .apiServerCIDRs .webhookFrom)) }}
{{- fail "networkPolicy.enabled needs networkPolicy.apiServerCIDRs or networkPolicy.webhookFrom, or the API server could not call the webhook" }}
{{- end }}
{{- end }}
{{- if .Values.mcp.enabled }}
{{- $config := .Values.mcp.config }}
{{- if hasKey $config "filesystem" }}
{{- fail "mcp.config.filesystem: the gateway's pod has no files to offer; run `blastgate mcp` where the files are" }}
{{- end }}
{{- if not (or $config.servers $config.slack) }}
{{- fail "mcp.enabled needs mcp.config.servers or mcp.config.slack" }}
{{- end }}
{{- range $name, $server := $config.servers }}
{{- if $server.command }}
{{- fail (printf "mcp.config.servers.%s: the image holds no other program; run the server as a Service, and give its url" $name) }}
{{- end }}
{{- if and (or $server.reads $server.tools) (not $.Values.mcp.lock) }}
{{- fail (printf "mcp.config.servers.%s describes tools, which needs mcp.lock: the file that `blastgate mcp accept` writes" $name) }}
{{- end }}
{{- end }}
{{- if and $config.slack (not .Values.mcp.filesSecret) }}
{{- fail "mcp.config.slack needs mcp.filesSecret, a Secret with the key bot-token" }}
{{- end }}
{{- end }}
