# Made by `kubewitness policy`: what the loaded rules need, and no more.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  # bulk-delete, vital-deleted, collected-without-cause
  - level: Request
    verbs: [delete, deletecollection]
    resources:
      - {group: "", resources: [secrets]}
  # mass-pod-removal, workloads-deleted, namespaces-emptied, daemonset-emptied, guard-refused, hold-refused, guard-would-refuse, who, incidents, activity
  - level: Metadata
    verbs: [delete, deletecollection]
    resources:
      - {group: "", resources: [secrets, serviceaccounts/token]}
      - {group: "authentication.k8s.io", resources: [tokenreviews]}
  # activity
  - level: Metadata
    verbs: [create, update, patch]
    resources:
      - {group: "", resources: [secrets]}
  # Never the bodies of Secrets or tokens
  - level: None
    resources:
      - {group: "", resources: [secrets, serviceaccounts/token]}
      - {group: "authentication.k8s.io", resources: [tokenreviews]}
  # Pods that controllers make again
  - level: Metadata
    verbs: [create]
    users: ["system:serviceaccount:kube-system:deployment-controller", "system:serviceaccount:kube-system:replicaset-controller", "system:serviceaccount:kube-system:statefulset-controller", "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:cronjob-controller"]
    resources:
      - {group: "", resources: [pods]}
  # The Job controller taking its finalizer off a pod
  - level: Metadata
    verbs: [patch]
    users: ["system:serviceaccount:kube-system:job-controller"]
    resources:
      - {group: "", resources: [pods]}
  # Workload controllers at their daily work
  - level: None
    verbs: [create, update, patch]
    users: ["system:serviceaccount:kube-system:deployment-controller", "system:serviceaccount:kube-system:replicaset-controller", "system:serviceaccount:kube-system:statefulset-controller", "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:cronjob-controller"]
    resources:
      - {group: "", resources: [events, pods]}
      - {group: "apps", resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {group: "batch", resources: [cronjobs, jobs]}
  # A kubelet finishing a pod
  - level: Request
    verbs: [delete]
    userGroups: ["system:nodes"]
    resources:
      - {group: "", resources: [pods]}
  # Not the leases of kubelets that are let in
  - level: None
    verbs: [update]
    userGroups: ["system:nodes"]
    resources:
      - {group: "coordination.k8s.io", resources: [leases]}
  # Not the contents of deleted ConfigMaps
  - level: Request
    verbs: [delete, deletecollection]
    resources:
      - {group: "", resources: [configmaps]}
  # bulk-delete, mass-pod-removal, workloads-deleted, namespaces-emptied, protected-deleted, volumes-deleted, volume-destroyed, served-workload-deleted, vital-deleted, collected-without-cause, daemonset-emptied, crd-deleted, definition-emptied, claim-deleted-in-use, stuck-in-deletion, incidents
  - level: RequestResponse
    verbs: [delete, deletecollection]
  # scaled-to-zero, scaled-down, namespace-stuck-terminating, guard-lifted, namespace-labels
  - level: RequestResponse
    verbs: [update, patch]
    resources:
      - {group: "", resources: [namespaces, namespaces/finalize, persistentvolumes, replicationcontrollers, replicationcontrollers/scale]}
      - {group: "apiextensions.k8s.io", resources: [customresourcedefinitions]}
      - {group: "apps", resources: [deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale]}
  # incidents
  - level: RequestResponse
    verbs: [update]
    users: ["system:apiserver"]
    resources:
      - {group: "apiextensions.k8s.io", resources: [customresourcedefinitions/status]}
  # incidents
  - level: RequestResponse
    verbs: [create]
    resources:
      - {group: "", resources: [persistentvolumeclaims, pods]}
  # restore
  - level: RequestResponse
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - {group: "", resources: [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, persistentvolumes/status, podtemplates, replicationcontrollers, resourcequotas, serviceaccounts, services, services/status]}
      - {group: "admissionregistration.k8s.io", resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings, validatingwebhookconfigurations]}
      - {group: "apiextensions.k8s.io", resources: [customresourcedefinitions]}
      - {group: "apiregistration.k8s.io", resources: [apiservices]}
      - {group: "apps", resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {group: "autoscaling", resources: [horizontalpodautoscalers]}
      - {group: "batch", resources: [cronjobs, jobs]}
      - {group: "certificates.k8s.io", resources: [clustertrustbundles]}
      - {group: "flowcontrol.apiserver.k8s.io", resources: [flowschemas, prioritylevelconfigurations]}
      - {group: "networking.k8s.io", resources: [ingressclasses, ingresses, networkpolicies, servicecidrs]}
      - {group: "node.k8s.io", resources: [runtimeclasses]}
      - {group: "policy", resources: [poddisruptionbudgets]}
      - {group: "rbac.authorization.k8s.io", resources: [clusterrolebindings, clusterroles, rolebindings, roles]}
      - {group: "resource.k8s.io", resources: [deviceclasses, resourceclaims, resourceclaimtemplates]}
      - {group: "scheduling.k8s.io", resources: [priorityclasses]}
      - {group: "storage.k8s.io", resources: [csidrivers, storageclasses, volumeattributesclasses]}
  # mass-pod-removal, workloads-deleted, namespaces-emptied, daemonset-emptied, probe-overruns-period, incidents, namespace-labels
  - level: Request
    verbs: [create]
    resources:
      - {group: "", resources: [namespaces, persistentvolumeclaims, pods, pods/eviction]}
  # namespace-stuck-terminating
  - level: Request
    verbs: [update]
    users: ["system:kube-controller-manager", "system:serviceaccount:kube-system:namespace-controller"]
    resources:
      - {group: "", resources: [namespaces/finalize, namespaces/status]}
  # service-down
  - level: Request
    verbs: [create, update]
    users: ["system:kube-controller-manager", "system:serviceaccount:kube-system:endpointslice-controller"]
    resources:
      - {group: "discovery.k8s.io", resources: [endpointslices]}
  # rollout-failed
  - level: Request
    verbs: [update]
    users: ["system:kube-controller-manager", "system:serviceaccount:kube-system:deployment-controller", "system:serviceaccount:kube-system:statefulset-controller", "system:serviceaccount:kube-system:daemon-set-controller"]
    resources:
      - {group: "apps", resources: [daemonsets/status, deployments/status, statefulsets/status]}
  # probe-timeout
  - level: Request
    verbs: [create, update, patch]
    userGroups: ["system:nodes"]
    resources:
      - {group: "", resources: [events]}
  # incidents
  - level: Request
    verbs: [create]
    userGroups: ["system:serviceaccounts"]
    resources:
      - {group: "", resources: [events]}
  # namespace-stuck-terminating, drain-blocked, who, incidents
  - level: Metadata
    verbs: [create]
    resources:
      - {group: "", resources: [namespaces, pods/binding, pods/eviction]}
  # nodes-cordoned, nodes-shut-out
  - level: Metadata
    verbs: [patch]
    userGroups: ["system:nodes"]
    resources:
      - {group: "", resources: [nodes/status]}
  # nodes-shut-out
  - level: Metadata
    verbs: [update]
    namespaces: ["kube-node-lease"]
    resources:
      - {group: "coordination.k8s.io", resources: [leases]}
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
  # incidents
  - level: Metadata
    verbs: [patch]
    users: ["system:kube-controller-manager", "system:serviceaccount:kube-system:job-controller"]
    resources:
      - {group: "", resources: [pods]}
  # Not Events, Leases, reviews, or the status of Kubernetes' own resources
  - level: None
    verbs: [create, update, patch]
    resources:
      - {group: "", resources: ["*/status", events]}
      - {group: "admissionregistration.k8s.io", resources: ["*/status"]}
      - {group: "apiextensions.k8s.io", resources: ["*/status"]}
      - {group: "apiregistration.k8s.io", resources: ["*/status"]}
      - {group: "apps", resources: ["*/status"]}
      - {group: "authentication.k8s.io", resources: ["*"]}
      - {group: "authorization.k8s.io", resources: ["*"]}
      - {group: "autoscaling", resources: ["*/status"]}
      - {group: "batch", resources: ["*/status"]}
      - {group: "certificates.k8s.io", resources: ["*/status"]}
      - {group: "cilium.io", resources: [ciliumendpoints, ciliumidentities]}
      - {group: "coordination.k8s.io", resources: [leases]}
      - {group: "events.k8s.io", resources: [events]}
      - {group: "extensions", resources: ["*/status"]}
      - {group: "flowcontrol.apiserver.k8s.io", resources: ["*/status"]}
      - {group: "networking.k8s.io", resources: ["*/status"]}
      - {group: "policy", resources: ["*/status"]}
      - {group: "resource.k8s.io", resources: ["*/status"]}
      - {group: "storage.k8s.io", resources: ["*/status"]}
  # Not what keeps endpoints, the apiserver and the scheduler busy
  - level: None
    verbs: [create, update, patch]
    users: ["system:serviceaccount:kube-system:endpoint-controller", "system:serviceaccount:kube-system:endpointslice-controller", "system:serviceaccount:kube-system:endpointslicemirroring-controller", "system:apiserver", "system:kube-scheduler"]
  # Not what kubelets write
  - level: None
    verbs: [create, update, patch]
    userGroups: ["system:nodes"]
  # incidents, activity: other writes to Kubernetes' own resources
  - level: Metadata
    verbs: [create, update, patch]
    resources:
      - {group: "", resources: ["*"]}
      - {group: "admissionregistration.k8s.io", resources: ["*"]}
      - {group: "apiextensions.k8s.io", resources: ["*"]}
      - {group: "apiregistration.k8s.io", resources: ["*"]}
      - {group: "apps", resources: ["*"]}
      - {group: "autoscaling", resources: ["*"]}
      - {group: "batch", resources: ["*"]}
      - {group: "certificates.k8s.io", resources: ["*"]}
      - {group: "coordination.k8s.io", resources: ["*"]}
      - {group: "discovery.k8s.io", resources: ["*"]}
      - {group: "events.k8s.io", resources: ["*"]}
      - {group: "extensions", resources: ["*"]}
      - {group: "flowcontrol.apiserver.k8s.io", resources: ["*"]}
      - {group: "networking.k8s.io", resources: ["*"]}
      - {group: "node.k8s.io", resources: ["*"]}
      - {group: "policy", resources: ["*"]}
      - {group: "rbac.authorization.k8s.io", resources: ["*"]}
      - {group: "resource.k8s.io", resources: ["*"]}
      - {group: "scheduling.k8s.io", resources: ["*"]}
      - {group: "storage.k8s.io", resources: ["*"]}
  # incidents, activity, restore: writes to custom resources
  - level: RequestResponse
    verbs: [create, update, patch]
  - level: None
