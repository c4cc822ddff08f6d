# /etc/rancher/k3s/config.yaml.d/kubewitness.yaml. The + adds to the arguments that other files give.
kube-apiserver-arg+:
  - audit-policy-file=/etc/kubernetes/audit/policy.yaml
  - audit-webhook-config-file=/etc/kubernetes/audit/webhook.kubeconfig
  - audit-webhook-batch-max-wait=1s
  # Without the next three, one request that the apiserver cannot encode loses its whole batch.
  - audit-webhook-truncate-enabled=true
  - audit-webhook-truncate-max-event-size=268435456
  - audit-webhook-truncate-max-batch-size=268435456
