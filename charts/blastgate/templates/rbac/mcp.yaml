{{- if .Values.mcp.enabled }}
{{- $account := include "blastgate.account" (list . "mcp") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "blastgate.metadata" (list . "blastgate-mcp") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "blastgate.clusterMetadata" (list . "blastgate-mcp") | nindent 2 }}
rules:
  - apiGroups: [blastgate.io]
    resources: [ledgerentries, pendingapprovals, agentruns]
    verbs: [get, list, watch, create, update]
  - apiGroups: [blastgate.io]
    resources: [freezes, grants]
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
{{- include "blastgate.binding" (list . "blastgate-mcp" $account) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "blastgate.metadata" (list . "blastgate-mcp") | nindent 2 }}
rules:
  # It stores the credentials that it finds in a call, and cannot read them back.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- with .Values.mcp.tlsSecret }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote . }}]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [blastgate-settings, blastgate-policy-active]
    verbs: [list, watch]
{{- include "blastgate.binding" (list . "blastgate-mcp" $account .Release.Namespace) }}
{{- end }}
