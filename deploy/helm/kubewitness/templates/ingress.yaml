{{- with .Values.ingress }}
{{- if .enabled }}
{{- if not .host }}{{ fail "ingress.enabled needs ingress.host" }}{{ end }}
# Only for the web pages and the API. The webhook checks client certificates, so nothing may end its TLS.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "kubewitness.metadata" $ | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "kubewitness.name" $ }}-admin, port: {name: admin}}
{{- end }}
{{- end }}
