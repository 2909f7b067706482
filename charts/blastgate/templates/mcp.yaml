{{- if .Values.mcp.enabled }}
{{- $mcp := list . "mcp" }}
{{- $config := deepCopy .Values.mcp.config }}
{{- $service := printf "blastgate-mcp.%s" .Release.Namespace }}
{{- $http := $config.http | default dict }}
{{- $hosts := list $service (print $service ".svc") (print $service ".svc.cluster.local") }}
{{- $_ := set $http "hosts" (concat ($http.hosts | default list) $hosts) }}
{{- $_ = set $config "http" $http }}
{{- $files := dict "mcp.yaml" (toYaml $config) }}
{{- with .Values.mcp.lock }}
{{- $_ = set $files "mcp.yaml.lock" . }}
{{- end }}
{{- $annotations := merge (dict "checksum/config" (toJson $files | sha256sum)) (.Values.mcp.podAnnotations | default dict) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "blastgate.metadata" (list . "blastgate-mcp") | nindent 2 }}
data:
  {{- toYaml $files | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "blastgate.metadata" (list . "blastgate-mcp") | nindent 2 }}
spec:
  replicas: {{ .Values.mcp.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "blastgate.selector" "mcp" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "blastgate.podLabels" $mcp | nindent 8 }}
      annotations: {{ toJson $annotations }}
    spec:
      {{- include "blastgate.podSpec" $mcp | nindent 6 }}
      # A pod that stops first waits for the calls that are running.
      terminationGracePeriodSeconds: 490
      containers:
        - {{ include "blastgate.container" $mcp | indent 10 | trim }}
          args:
            - gateway
            - --config=/etc/blastgate/mcp/mcp.yaml
            {{- with .Values.mcp.tlsSecret }}
            - --tls-secret={{ . }}
            {{- end }}
          {{- with .Values.mcp.envSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: mcp, containerPort: 8080}
            - {name: ops, containerPort: 9090}
          volumeMounts:
            - {name: config, mountPath: /etc/blastgate/mcp, readOnly: true}
            {{- if .Values.mcp.filesSecret }}
            - {name: secret, mountPath: /etc/blastgate/secret, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: blastgate-mcp}
        {{- with .Values.mcp.filesSecret }}
        - name: secret
          secret: {secretName: {{ quote . }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "blastgate.metadata" (list . "blastgate-mcp") | nindent 2 }}
spec:
  # A session of the older protocol lives in one replica.
  sessionAffinity: ClientIP
  selector:
    {{- include "blastgate.selector" "mcp" | nindent 4 }}
  ports:
    - {name: mcp, port: {{ empty .Values.mcp.tlsSecret | ternary 80 443 }}, targetPort: mcp}
{{- end }}
