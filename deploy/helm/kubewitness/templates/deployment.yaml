{{- $name := include "kubewitness.name" . }}
{{- if and (gt (int .Values.replicas) 1) (not .Values.nats.url) }}
{{- fail "several replicas need nats.url: each would otherwise count only its own share of the events" }}
{{- end }}
{{- if and .Values.nats.url (not .Values.webhook.caSecret) }}
{{- fail "nats.url needs webhook.caSecret: with no volume, each pod would otherwise make a CA of its own" }}
{{- end }}
{{- if contains "@" .Values.nats.url }}
{{- fail "nats.url goes into a ConfigMap: give credentials by nats.credentialsSecret, or by config.nats with envSecret" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubewitness.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.nats.url }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    # The old pod holds the volume's lock. The apiserver's retries cover the gap.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "kubewitness.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kubewitness.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ include "kubewitness.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ .Values.clusterAccess.enabled }}
      # The Service's name would otherwise bring in variables that begin KUBEWITNESS_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kubewitness.selector" . | nindent 14 }}
      containers:
        - name: kubewitness
          image: {{ include "kubewitness.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/kubewitness/config/config.yaml]
          {{- with dig "limits" "memory" "" (.Values.resources | default dict) }}
          env:
            # Go collects garbage harder near this limit. It is below the container's, to leave room
            # for the memory that Go does not count and for the time that a collection takes.
            - name: GOMEMLIMIT
              value: {{ include "kubewitness.goMemoryLimit" . | quote }}
          {{- end }}
          {{- with .Values.envSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: admin, containerPort: 9780}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 4
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kubewitness}
            - {name: config, mountPath: /etc/kubewitness/config, readOnly: true}
            - {name: rules, mountPath: /etc/kubewitness/rules, readOnly: true}
            {{- if .Values.webhook.caSecret }}
            - {name: ca, mountPath: /etc/kubewitness/ca, readOnly: true}
            {{- end }}
            {{- if .Values.nats.credentialsSecret }}
            - {name: nats, mountPath: /etc/kubewitness/nats, readOnly: true}
            {{- end }}
            {{- if .Values.serviceMonitor.enabled }}
            - {name: metrics, mountPath: /etc/kubewitness/metrics, readOnly: true}
            {{- end }}
            {{- range $i, $secret := .Values.mountSecrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/kubewitness/secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- if .Values.nats.url }}
          emptyDir: {sizeLimit: 16Mi}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
          {{- end }}
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: rules, configMap: {name: {{ $name }}-rules}}
        {{- with .Values.webhook.caSecret }}
        - {name: ca, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.nats.credentialsSecret }}
        - {name: nats, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if .Values.serviceMonitor.enabled }}
        - {name: metrics, secret: {secretName: {{ include "kubewitness.metricsSecret" . | quote }}}}
        {{- end }}
        {{- range $i, $secret := .Values.mountSecrets }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
