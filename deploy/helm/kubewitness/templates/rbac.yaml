apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubewitness.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
{{- if .Values.clusterAccess.enabled }}
{{- $role := printf "%s:%s" .Release.Namespace (include "kubewitness.name" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "kubewitness.labels" . | nindent 4 }}
rules:
  {{- if dig "vault" "enabled" true .Values.config }}
  {{- (.Files.Get "files/cluster-role.yaml" | fromYaml).rules | toYaml | nindent 2 }}
  {{- with .Values.clusterAccess.apiGroups }}
  - {apiGroups: {{ toJson . }}, resources: ["*"], verbs: [get, list]}
  {{- end }}
  {{- else }}
  - {apiGroups: [""], resources: [namespaces], verbs: [list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "kubewitness.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "kubewitness.name" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
