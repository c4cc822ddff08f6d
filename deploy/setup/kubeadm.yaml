# For `kubeadm init --config`, or to merge into the kubeadm-config ConfigMap of a running cluster.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs:
    - {name: audit-policy-file, value: /etc/kubernetes/audit/policy.yaml}
    - {name: audit-webhook-config-file, value: /etc/kubernetes/audit/webhook.kubeconfig}
    - {name: audit-webhook-batch-max-wait, value: 1s}
    # Without the next three, one request that the apiserver cannot encode loses its whole batch.
    - {name: audit-webhook-truncate-enabled, value: "true"}
    - {name: audit-webhook-truncate-max-event-size, value: "268435456"}
    - {name: audit-webhook-truncate-max-batch-size, value: "268435456"}
  extraVolumes:
    - {name: audit, hostPath: /etc/kubernetes/audit, mountPath: /etc/kubernetes/audit, readOnly: true, pathType: Directory}
