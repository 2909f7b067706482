{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: blastgate-dashboard
  labels:
    {{- merge (include "blastgate.labels" . | fromYaml) .Values.grafanaDashboard.labels | toYaml | nindent 4 }}
data:
  blastgate.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
