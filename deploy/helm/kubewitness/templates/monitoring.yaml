{{- if .Values.serviceMonitor.enabled }}
{{- $secret := include "kubewitness.metricsSecret" . }}
{{- if not .Values.serviceMonitor.tokenSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubewitness.labels" . | nindent 4 }}
data:
  # An upgrade keeps the token that is there.
  token: {{ dig "data" "token" (randAlphaNum 48 | b64enc) (lookup "v1" "Secret" .Release.Namespace $secret) | quote }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kubewitness.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "kubewitness.selector" . | nindent 6 }}
  endpoints:
    - port: admin
      interval: {{ .Values.serviceMonitor.interval }}
      # The namespace label must stay the one where things were deleted, not become this pod's.
      honorLabels: true
      authorization:
        credentials: {name: {{ $secret | quote }}, key: token}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kubewitness.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- (.Files.Get "files/rules.yaml" | fromYaml).groups | required "files/rules.yaml is a symbolic link: check out with core.symlinks=true" | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
{{- range $board := list "deletions" "health" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubewitness.name" $ }}-{{ $board }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "kubewitness.labels" $ | nindent 4 }}
    {{- with $.Values.dashboards.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  kubewitness-{{ $board }}.json: |
    {{- $.Files.Get (printf "files/dashboards/%s.json" $board) | required "files/dashboards is a symbolic link: check out with core.symlinks=true" | trim | nindent 4 }}
{{- end }}
{{- end }}
