# Holds. Each key of this ConfigMap is one. It comes with no data, so that applying it again lifts none.
apiVersion: v1
kind: ConfigMap
metadata:
  name: "${name}"
  namespace: "${namespace}"
---
# This policy sees every delete in the cluster, so whatever goes wrong with it lets the delete through.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubewitness-hold${suffix}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/eviction]}
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps], resourceNames: ["${name}"]}
  variables:
    - name: holds
      expression: params.?data.orValue({})
    - name: exempt
      expression: >-
        'system:nodes' in request.userInfo.?groups.orValue([]) ||
        request.userInfo.username in ['system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler']
    - name: held
      expression: >-
        variables.holds.filter(id,
          ('\n' + variables.holds[id] + '\n').contains('\nuser=' + request.userInfo.username + '\n') &&
          ('\n' + variables.holds[id] + '\n').contains('\nnamespace=' + request.?namespace.orValue('') + '\n'))
  validations:
    - expression: request.operation == 'UPDATE' || size(variables.held) == 0 || variables.exempt
      reason: Forbidden
      messageExpression: >-
        'kubewitness holds this account\'s deletions in ' + request.namespace + ', for incident ' + variables.held[0] + '. ' +
        'To lift the hold: kubewitness incidents release ' + variables.held[0] + '. If the daemon is gone: ' +
        'kubectl patch configmap ${name} -n ${namespace} --type merge -p \'{"data":{"' + variables.held[0] + '":null}}\''
    # The daemon learns whether a hold is in force by a dry run that this refuses if it knows that hold.
    - expression: >-
        request.operation != 'UPDATE' || !request.dryRun ||
        !variables.holds.exists(id, id + '\n' + variables.holds[id] == object.metadata.?annotations[?'kubewitness/probe'].orValue(''))
      reason: Forbidden
      message: kubewitness has this hold in force
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubewitness-hold${suffix}
spec:
  policyName: kubewitness-hold${suffix}
  validationActions: [Deny, Audit]
  paramRef: {name: "${name}", namespace: "${namespace}", parameterNotFoundAction: Allow}
