# The guard. It does nothing until a namespace, a volume or a definition has the label kubewitness/guard.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubewitness-guard${suffix}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [namespaces, persistentvolumeclaims, pods]}
      - {operations: [DELETE], apiGroups: [apps], apiVersions: [v1], resources: [statefulsets]}
  matchConditions:
    # A deletecollection passes admission object by object, with no name in the request.
    - name: of-pods-only-a-clients-deletecollection
      expression: >-
        request.resource.resource != 'pods' || request.?name.orValue('') == '' &&
        !(request.userInfo.username in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:namespace-controller'])
  variables:
    - name: kind
      expression: request.kind.kind
    - name: old
      expression: dyn(oldObject)
    - name: letGo
      expression: >-
        has(variables.old.metadata.deletionTimestamp) ||
        variables.old.metadata.?annotations[?'kubewitness/allow-delete'].orValue('') == 'true' ||
        variables.kind != 'Namespace' && namespaceObject.metadata.?annotations[?'kubewitness/allow-delete'].orValue('') == 'true'
    # A StatefulSet that scales down also gives a claim a pod as its owner, but that claim's name ends with the pod's.
    - name: temporaryClaim
      expression: >-
        variables.old.metadata.?labels[?'volsync.backube/cleanup'].hasValue() ||
        variables.old.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.apiVersion == 'v1' && owner.kind == 'Pod' && variables.old.metadata.name.startsWith(owner.name + '-') ||
          owner.apiVersion.startsWith('velero.io/') && owner.kind in ['DataUpload', 'DataDownload'] ||
          owner.apiVersion.startsWith('volsync.backube/') && owner.kind == 'ReplicationSource')
  validations:
    - expression: variables.kind != 'Namespace' || variables.letGo
      reason: Forbidden
      messageExpression: >-
        'kubewitness guards namespace ' + variables.old.metadata.name + ' and the data in it. To let all of that go: ' +
        'kubectl annotate namespace ' + variables.old.metadata.name + ' kubewitness/allow-delete=true --overwrite'
    - expression: variables.kind != 'PersistentVolumeClaim' || variables.letGo || variables.temporaryClaim
      reason: Forbidden
      messageExpression: >-
        'kubewitness guards claim ' + request.namespace + '/' + variables.old.metadata.name + ', whose data would go with it. To let it go: ' +
        'kubectl annotate pvc ' + variables.old.metadata.name + ' -n ' + request.namespace + ' kubewitness/allow-delete=true --overwrite'
    - expression: variables.kind != 'StatefulSet' || variables.letGo
      reason: Forbidden
      messageExpression: >-
        'kubewitness guards StatefulSet ' + request.namespace + '/' + variables.old.metadata.name + '. To let it go: ' +
        'kubectl annotate statefulset ' + variables.old.metadata.name + ' -n ' + request.namespace + ' kubewitness/allow-delete=true --overwrite'
    # This message names no pod, so that a thousand pods give one warning.
    - expression: >-
        variables.kind != 'Pod' || variables.letGo || variables.old.spec.restartPolicy != 'Always' ||
        variables.old.?status.phase.orValue('') in ['Succeeded', 'Failed']
      reason: Forbidden
      messageExpression: >-
        'kubewitness guards the running pods of ' + request.namespace + ' against a deletecollection. Delete them one by one, as this does: ' +
        'kubectl delete pods -n ' + request.namespace + ' --selector SELECTOR'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubewitness-guard-enforce${suffix}
spec:
  policyName: kubewitness-guard${suffix}
  validationActions: [Deny, Audit]
  matchResources:
    namespaceSelector: {matchLabels: {kubewitness/guard: enforce}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubewitness-guard-warn${suffix}
spec:
  policyName: kubewitness-guard${suffix}
  validationActions: [Warn, Audit]
  matchResources:
    namespaceSelector: {matchLabels: {kubewitness/guard: warn}}
---
# Volumes and definitions are in no namespace, so each has the label itself.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubewitness-guard-labelled${suffix}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [persistentvolumes]}
      - {operations: [DELETE], apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions]}
  variables:
    - name: metadata
      expression: dyn(oldObject).metadata
  validations:
    - expression: >-
        has(variables.metadata.deletionTimestamp) || variables.metadata.?annotations[?'kubewitness/allow-delete'].orValue('') == 'true'
      reason: Forbidden
      messageExpression: >-
        'kubewitness guards ' + request.kind.kind + ' ' + variables.metadata.name + '. To let it go: ' +
        'kubectl annotate ' + request.resource.resource + ' ' + variables.metadata.name + ' kubewitness/allow-delete=true --overwrite'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubewitness-guard-labelled-enforce${suffix}
spec:
  policyName: kubewitness-guard-labelled${suffix}
  validationActions: [Deny, Audit]
  matchResources:
    objectSelector: {matchLabels: {kubewitness/guard: enforce}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubewitness-guard-labelled-warn${suffix}
spec:
  policyName: kubewitness-guard-labelled${suffix}
  validationActions: [Warn, Audit]
  matchResources:
    objectSelector: {matchLabels: {kubewitness/guard: warn}}
