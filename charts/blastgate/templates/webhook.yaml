{{- $webhook := list . "webhook" }}
{{- $annotations := deepCopy (.Values.webhook.podAnnotations | default dict) }}
{{- with .Values.tls.clientCA }}
{{- $_ := set $annotations "checksum/client-ca" (sha256sum .) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "blastgate.metadata" (list . "blastgate-webhook") | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "blastgate.selector" "webhook" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "blastgate.podLabels" $webhook | nindent 8 }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "blastgate.podSpec" $webhook | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "blastgate.selector" "webhook" | nindent 14 }}
        {{- end }}
      containers:
        - {{ include "blastgate.container" $webhook | indent 10 | trim }}
          args:
            - webhook
            - --listen=0.0.0.0:{{ .Values.webhook.port }}
            {{- with include "blastgate.tlsSecret" . }}
            - --tls-secret={{ . }}
            {{- end }}
            {{- if .Values.tls.clientCA }}
            - --client-ca=/etc/blastgate/client-ca/ca.crt
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.webhook.port }}}
            - {name: ops, containerPort: 9090}
      {{- if .Values.tls.clientCA }}
          volumeMounts:
            - {name: client-ca, mountPath: /etc/blastgate/client-ca, readOnly: true}
      volumes:
        - name: client-ca
          configMap: {name: blastgate-client-ca}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "blastgate.metadata" (list . "blastgate-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "blastgate.selector" "webhook" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: ops, port: 9090, targetPort: ops}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "blastgate.metadata" (list . "blastgate-webhook") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "blastgate.selector" "webhook" | nindent 6 }}
