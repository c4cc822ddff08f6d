# What EKS's audit policy does with writes, after "Auditing and logging" in the EKS Best Practices Guide.
# Its rules for reads, nodes and aws-auth are left out, since they tell nothing of this test's objects.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources: [{group: "", resources: [events]}]
  - level: Request
    users: ["system:serviceaccount:kube-system:namespace-controller"]
    verbs: [deletecollection]
  - level: Metadata
    resources:
      - {group: "", resources: [secrets, configmaps]}
      - {group: authentication.k8s.io, resources: [tokenreviews]}
  - level: Request
    resources: [{group: "", resources: [serviceaccounts/token]}]
  - level: Request
    verbs: [get, list, watch]
    resources: &known
      - group: ""
      - group: admissionregistration.k8s.io
      - group: apiextensions.k8s.io
      - group: apiregistration.k8s.io
      - group: apps
      - group: authentication.k8s.io
      - group: authorization.k8s.io
      - group: autoscaling
      - group: batch
      - group: certificates.k8s.io
      - group: extensions
      - group: metrics.k8s.io
      - group: networking.k8s.io
      - group: policy
      - group: rbac.authorization.k8s.io
      - group: scheduling.k8s.io
      - group: settings.k8s.io
      - group: storage.k8s.io
  - level: RequestResponse
    resources: *known
  - level: Metadata
