# Run kind in the folder that holds kubewitness-data/audit/policy.yaml and webhook.kubeconfig.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    # Two mounts: this one into the node, and extraVolumes from the node into the apiserver.
    extraMounts:
      - {hostPath: ./kubewitness-data/audit, containerPath: /etc/kubernetes/audit, readOnly: true}
    kubeadmConfigPatches:
      - |
        kind: ClusterConfiguration
        apiServer:
          extraArgs:
            audit-policy-file: /etc/kubernetes/audit/policy.yaml
            audit-webhook-config-file: /etc/kubernetes/audit/webhook.kubeconfig
            audit-webhook-batch-max-wait: 1s
            # Without the next three, one request that the apiserver cannot encode loses its whole batch.
            audit-webhook-truncate-enabled: "true"
            audit-webhook-truncate-max-event-size: "268435456"
            audit-webhook-truncate-max-batch-size: "268435456"
          extraVolumes:
            - {name: audit, hostPath: /etc/kubernetes/audit, mountPath: /etc/kubernetes/audit, readOnly: true, pathType: Directory}
