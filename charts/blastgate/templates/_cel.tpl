{{/* Values enter these expressions only through toJson, whose strings are CEL literals too. */}}

{{- define "blastgate.cel.ownAccounts" -}}
{{- $prefix := printf "system:serviceaccount:%s:blastgate-" .Release.Namespace }}
{{- $own := list (print $prefix "webhook") (print $prefix "controller") }}
{{- .Values.mcp.enabled | ternary (append $own (print $prefix "mcp")) $own | toJson }}
{{- end }}

{{/* True if the request is made under an agent's identity. */}}
{{- define "blastgate.cel.isAgent" -}}
{{- $tests := list }}
{{- range .Values.agents.namespaces }}
{{- $tests = append $tests (printf "request.userInfo.username.startsWith(%s)" (printf "system:serviceaccount:%s:" . | toJson)) }}
{{- end }}
{{- $names := .Values.agents.users | default list }}
{{- range .Values.agents.serviceAccounts }}
{{- $names = append $names (printf "system:serviceaccount:%s:%s" (dir .) (base .)) }}
{{- end }}
{{- with $names }}
{{- $tests = append $tests (printf "request.userInfo.username in %s" (toJson .)) }}
{{- end }}
{{- with .Values.agents.groups }}
{{- $tests = append $tests (printf "(has(request.userInfo.groups) && request.userInfo.groups.exists(g, g in %s))" (toJson .)) }}
{{- end }}
{{- if $tests -}}
has(request.userInfo.username)
&& ({{ join "\n  || " $tests }})
&& !(request.userInfo.username in {{ include "blastgate.cel.ownAccounts" . }})
{{- else -}}
false
{{- end }}
{{- end }}
