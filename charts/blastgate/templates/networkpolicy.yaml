{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "blastgate.metadata" (list . "blastgate") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: blastgate}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .Values.webhook.port }}, protocol: TCP}]
      from:
        {{- range .Values.networkPolicy.apiServerCIDRs }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
        {{- range .Values.networkPolicy.webhookFrom }}
        - {{ toJson . }}
        {{- end }}
    {{- if .Values.mcp.enabled }}
    - ports: [{port: 8080, protocol: TCP}]
      {{- with .Values.networkPolicy.mcpFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
    - ports: [{port: 9090, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
