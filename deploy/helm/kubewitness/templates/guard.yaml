{{- if and (.Values.guard).enabled (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") }}
{{- $name := include "kubewitness.name" . }}
{{- $holds := printf "%s-holds" $name }}
{{- range $file := list "files/guard.yaml" "files/hold.yaml" }}
---
{{ $.Files.Get $file | required (printf "%s is a symbolic link: check out with core.symlinks=true" $file)
  | replace "${suffix}" (printf ".%s.%s" $.Release.Namespace $name) | replace "${namespace}" $.Release.Namespace | replace "${name}" $holds }}
{{- end }}
{{- if .Values.clusterAccess.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $holds }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubewitness.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $holds }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $holds }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubewitness.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $holds }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- end }}
