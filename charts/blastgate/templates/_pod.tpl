{{/* What the workloads' pods share. Each takes (list $ COMPONENT). */}}

{{- define "blastgate.podLabels" -}}
{{- $own := include "blastgate.selector" (last .) | fromYaml }}
{{- merge $own (index (first .).Values (last .)).podLabels | toYaml }}
{{- end }}

{{- define "blastgate.podSpec" -}}
{{- $values := (first .).Values }}
{{- $component := index $values (last .) -}}
serviceAccountName: blastgate-{{ last . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- range $field, $id := $values.podSecurityContext }}
  {{ $field }}: {{ int64 $id }}
  {{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with index $component $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "blastgate.container" -}}
{{- $values := (first .).Values -}}
name: {{ last . }}
{{- with $values.image }}
image: {{ empty .digest | ternary (printf "%s:%s" .repository .tag) (printf "%s@%s" .repository .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
command: [/blastgate]
env:
  - name: POD_NAMESPACE
    valueFrom:
      fieldRef: {fieldPath: metadata.namespace}
  # Huge pages would add some 25 MB to a small process, and save it no measurable time.
  - {name: MIMALLOC_ALLOW_THP, value: "0"}
  # There would be a thread for each of the node's cores, and each keeps memory of its own.
  - {name: TOKIO_WORKER_THREADS, value: "2"}
# Polled each second so that a new pod serves at once; a large cluster may take minutes to index.
startupProbe:
  httpGet: {path: /healthz, port: ops}
  periodSeconds: 1
  failureThreshold: 300
readinessProbe:
  httpGet: {path: /readyz, port: ops}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /healthz, port: ops}
  timeoutSeconds: 5
  failureThreshold: 6
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with (index $values (last .)).resources }}
resources: {{ toJson . }}
{{- end }}
{{- end }}
