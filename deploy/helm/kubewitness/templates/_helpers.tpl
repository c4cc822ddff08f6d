{{- define "kubewitness.name" -}}
{{- ternary .Release.Name (printf "%s-kubewitness" .Release.Name) (contains "kubewitness" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "kubewitness.selector" -}}
app.kubernetes.io/name: kubewitness
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "kubewitness.labels" -}}
{{ include "kubewitness.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "kubewitness.metadata" -}}
name: {{ include "kubewitness.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kubewitness.labels" . | nindent 2 }}
{{- end -}}

{{- define "kubewitness.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{- define "kubewitness.dnsName" -}}
{{ include "kubewitness.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "kubewitness.url" -}}
{{- $host := .Values.service.clusterIP | default (include "kubewitness.dnsName" .) -}}
{{- .Values.webhook.url | default (printf (ternary "https://[%s]:9443" "https://%s:9443" (contains ":" $host)) $host) -}}
{{- end -}}

{{/* Nine tenths of a Kubernetes quantity such as 512Mi, 1.5G or 1e9, as GOMEMLIMIT takes it. */}}
{{- define "kubewitness.goMemoryLimit" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $number := regexFind "^[0-9.]+([eE][+]?[0-9]+)?" (toString .) -}}
{{- $unit := trimPrefix $number (toString .) -}}
{{- if not (and $number (hasKey $units $unit)) -}}
{{- fail (printf "resources.limits.memory: %v is not an amount of memory such as 512Mi" .) -}}
{{- end -}}
{{- divf (mulf (float64 $number) (get $units $unit) 0.9) 1048576 | floor | int64 -}}MiB
{{- end -}}

{{/* The Secret with the token that the ServiceMonitor sends. */}}
{{- define "kubewitness.metricsSecret" -}}
{{- .Values.serviceMonitor.tokenSecret | default (printf "%s-metrics" (include "kubewitness.name" .)) -}}
{{- end -}}

{{/* What the chart sets in the daemon's config file. */}}
{{- define "kubewitness.baseConfig" -}}
dataDir: /var/lib/kubewitness/data
webhook:
  listen: ":9443"
  url: {{ include "kubewitness.url" . | quote }}
  names: {{ list (include "kubewitness.dnsName" .) .Values.service.clusterIP | compact | toJson }}
  {{- if .Values.webhook.caSecret }}
  tls: {caFile: /etc/kubewitness/ca/tls.crt, caKeyFile: /etc/kubewitness/ca/tls.key}
  {{- end }}
admin:
  listen: ":9780"
  {{- if (.Values.ingress).enabled }}
  publicURL: {{ printf "https://%s" .Values.ingress.host | quote }}
  {{- end }}
  {{- if .Values.serviceMonitor.enabled }}
  tokens:
    service-monitor: {file: /etc/kubewitness/metrics/token, access: metrics}
  {{- end }}
{{- with .Values.nats.url }}
nats:
  url: {{ quote . }}
  {{- if $.Values.nats.credentialsSecret }}
  credentialsFile: /etc/kubewitness/nats/nats.creds
  {{- end }}
{{- end }}
{{- if or .Values.clusterAccess.enabled (.Values.guard).enabled }}
clusters:
  {{ quote .Values.clusterAccess.cluster }}:
    inCluster: {{ .Values.clusterAccess.enabled }}
    {{- if (.Values.guard).enabled }}
    holds: {{ .Release.Namespace }}/{{ include "kubewitness.name" . }}-holds
    {{- end }}
{{- end }}
rules:
  files: [/etc/kubewitness/rules]
{{- end -}}

{{- define "kubewitness.config" -}}
{{- mustMergeOverwrite (include "kubewitness.baseConfig" . | fromYaml) (deepCopy .Values.config) | toYaml -}}
{{- end -}}
