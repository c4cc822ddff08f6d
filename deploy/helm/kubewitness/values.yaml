# No image is published yet: build the Dockerfile and push it where your nodes can pull it.
image:
  repository: kubewitness
  tag: "" # the chart's appVersion
  digest: "" # such as sha256:9f86…, which is then used in place of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

webhook:
  # A kubernetes.io/tls Secret that holds the CA made by `kubewitness kubeconfig`. Without one the
  # daemon makes a CA on its volume, and the apiserver's kubeconfig can be had only after the install.
  caSecret: ""
  # How apiservers reach the webhook. The default is https://<service.clusterIP>:9443.
  url: ""

service:
  type: ClusterIP
  # An apiserver cannot resolve cluster DNS names. Fix the address here, or set webhook.url.
  clusterIP: ""
  nodePort: null
  annotations: {}

# For the web pages and the API, over HTTPS. They need a token: see envSecret. Notifications then link to this host.
ingress:
  enabled: false
  host: ""
  className: ""
  # A kubernetes.io/tls Secret for the host. Empty leaves the certificate to the controller, or to an annotation.
  tlsSecret: ""
  annotations: {}

# More than one needs nats.url.
replicas: 1

nats:
  # An outside NATS with JetStream, in place of the embedded one and its volume. Needs webhook.caSecret.
  # The vault is then off unless envSecret has KUBEWITNESS_VAULT_KEY.
  url: ""
  # A Secret with the key nats.creds.
  credentialsSecret: ""

persistence:
  size: 4Gi
  storageClass: ""
  existingClaim: ""

# Lets the daemon read this cluster: to confirm that a namespace is stuck, and to keep objects for
# restoring. It may only get and list, and never Secrets. With the guard, it may also change the ConfigMap of holds.
clusterAccess:
  enabled: true
  # The name under which this cluster's events arrive.
  cluster: default
  # The API groups of custom resources that it may read too, such as argoproj.io. Its log names those that it cannot.
  apiGroups: []

# The admission policies of docs/guard.md, from Kubernetes 1.30. They do nothing until something has
# the label kubewitness/guard, or someone holds an incident.
guard:
  enabled: true

# Annotations give the pods a cloud identity. deploy/helm/values has an example for each cloud.
serviceAccount:
  annotations: {}

# A Secret whose keys become variables: KUBEWITNESS_SLACK_WEBHOOK_URL, KUBEWITNESS_SLACK_BOT_TOKEN,
# KUBEWITNESS_SLACK_CHANNEL, KUBEWITNESS_ADMIN_TOKEN, KUBEWITNESS_VAULT_KEY, and any that config names with {env: NAME}.
envSecret: ""
# Secrets to mount at /etc/kubewitness/secrets/<name>/, for config to name with {file: PATH}.
mountSecrets: []

# The daemon's config file, merged over what the chart sets. A change restarts the pods.
config: {}
# Your own rule files, by file name. A change is picked up with no restart.
ruleFiles: {}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # The default would make the keys on the volume readable by the group at every start.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

networkPolicy:
  enabled: true
  # Who may reach the webhook. Empty is anyone with a certificate: an apiserver is on its node's
  # network, so only an ipBlock can name it.
  webhookFrom: []
  # Who may reach the metrics and the API.
  adminFrom:
    - namespaceSelector: {}
  # Empty allows all. A list must cover DNS, the apiserver, NATS, every source and every sink.
  egress: []

# These two need the Prometheus Operator's CRDs, and the labels that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  # A Secret whose key "token" Prometheus sends, for the metrics that name people. Empty has the chart make one.
  # Give your own with Argo CD or helm template, which would make a new token at each sync.
  tokenSecret: ""
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
