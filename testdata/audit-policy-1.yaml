# Made by `kubewitness policy`: what the loaded rules need, and no more.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  # bulk-delete, mass-pod-removal, workloads-deleted, who
  - level: Metadata
    verbs: [delete, deletecollection]
    resources:
      - {group: "", resources: [secrets, serviceaccounts/token]}
      - {group: "authentication.k8s.io", resources: [tokenreviews]}
  # Never the bodies of Secrets or tokens
  - level: None
    resources:
      - {group: "", resources: [secrets, serviceaccounts/token]}
      - {group: "authentication.k8s.io", resources: [tokenreviews]}
  # Workload controllers at their daily work
  - level: None
    verbs: [create, update, patch]
    users: ["system:serviceaccount:kube-system:deployment-controller", "system:serviceaccount:kube-system:replicaset-controller", "system:serviceaccount:kube-system:statefulset-controller", "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:cronjob-controller"]
    resources:
      - {group: "", resources: [pods]}
      - {group: "apps", resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {group: "batch", resources: [cronjobs, jobs]}
  # A kubelet finishing a pod
  - level: Request
    verbs: [delete]
    userGroups: ["system:nodes"]
    resources:
      - {group: "", resources: [pods]}
  # Not the contents of deleted ConfigMaps
  - level: Request
    verbs: [delete, deletecollection]
    resources:
      - {group: "", resources: [configmaps]}
  # bulk-delete
  - level: RequestResponse
    verbs: [deletecollection]
  # bulk-delete, mass-pod-removal, workloads-deleted, protected-deleted, crd-deleted
  - level: RequestResponse
    verbs: [delete, deletecollection]
    resources:
      - {group: "", resources: [namespaces, persistentvolumeclaims, persistentvolumes, pods]}
      - {group: "apiextensions.k8s.io", resources: [customresourcedefinitions]}
      - {group: "apps", resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {group: "batch", resources: [cronjobs, jobs]}
  # scaled-to-zero, namespace-stuck-terminating
  - level: RequestResponse
    verbs: [update, patch]
    resources:
      - {group: "", resources: [namespaces, namespaces/finalize, replicationcontrollers, replicationcontrollers/scale]}
      - {group: "apps", resources: [deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale]}
  # probe-overruns-period
  - level: RequestResponse
    verbs: [patch]
    resources:
      - {group: "apps", resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {group: "batch", resources: [cronjobs, jobs]}
  # bulk-delete, mass-pod-removal, workloads-deleted, protected-deleted, crd-deleted
  - level: Request
    verbs: [delete, deletecollection]
  # mass-pod-removal, workloads-deleted, probe-overruns-period
  - level: Request
    verbs: [create]
    resources:
      - {group: "", resources: [pods, pods/eviction]}
  # mass-pod-removal, workloads-deleted
  - level: Request
    verbs: [update, patch]
    resources:
      - {group: "", resources: [nodes]}
  # namespace-stuck-terminating
  - level: Request
    verbs: [update]
    users: ["system:kube-controller-manager", "system:serviceaccount:kube-system:namespace-controller"]
    resources:
      - {group: "", resources: [namespaces/finalize, namespaces/status]}
  # probe-timeout
  - level: Request
    verbs: [create, update, patch]
    userGroups: ["system:nodes"]
    resources:
      - {group: "", resources: [events]}
  # probe-overruns-period
  - level: Request
    verbs: [create, update, patch]
    resources:
      - {group: "apps", resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {group: "batch", resources: [cronjobs, jobs]}
  # namespace-stuck-terminating, who
  - level: Metadata
    verbs: [create]
    resources:
      - {group: "", resources: [namespaces, pods/eviction]}
  # audit-silent
  - level: Metadata
    verbs: [update]
    users: ["system:apiserver"]
    resources:
      - {group: "coordination.k8s.io", resources: [leases]}
  # audit-silent
  - level: Metadata
    verbs: [get]
    users: ["system:apiserver"]
    resources:
      - {group: "", resources: [endpoints]}
  # who
  - level: Metadata
    verbs: [update, patch]
    resources:
      - {group: "apps", resources: [daemonsets, deployments, deployments/scale, statefulsets, statefulsets/scale]}
  - level: None
