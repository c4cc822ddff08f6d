rules:
  - name: namespace-deleted
    description: A namespace is deleted. What matters in it raises alerts of its own, in the same incident.
    source: namespaces
    when: [ns.step == 'deleted']
    key: [ns.name]
    severity: info
    summary: "{{ alert.who }} deleted namespace {{ ns.name }}"
    next:
      - text: See all that was removed, and what is back
        command: kubewitness incidents {{ alert.incident }}

  - name: namespace-stuck-terminating
    description: A namespace is still there long after its deletion began.
    source: namespaces
    key: [ns.name]
    deadline:
      after: 10m
      open: ns.step in ['deleted', 'deleted-again', 'found']
      close: ns.step == 'gone'
      since: ns.since
    incident: "ns.blockerKind == 'unknown' ? '' : ns.blockerKind + ' ' + ns.blockerName"
    summary: >-
      Namespace {{ ns.name }}{{ ns.deletedBy != '' ? ', deleted by ' + ns.deletedBy + ',' : '' }}
      {{ alert.resolved ? 'was' : 'has been' }} stuck in Terminating for {{ alert.age }}, held by {{ ns.blocker }}
    details:
      blocker: "{{ ns.blocker }}"
      deletedBy: "{{ ns.deletedBy == '' ? 'Not known: its deletion began before the audit events that kubewitness has.' : '' }}"
      attempts: >-
        {{ ns.repeats > 0 ? 'Deleted again ' + count(ns.repeats, 'times') + '. ' : ''
        }}{{ ns.forced > 0 ? 'Deleted with --force ' + count(ns.forced, 'times') + '. ' : ''
        }}{{ ns.repeats + ns.forced > 0 ? 'That does not move a terminating namespace.' : '' }}
      confirmed: >-
        {{ ns.confirmedFor >= rule.after ? 'yes: the cluster still listed it'
        : 'unconfirmed: this comes from audit events alone' }}
      endedBy: "{{ alert.resolved && event.user != '' && event.code != 404 && event.verb != 'create' ? event.who : '' }}"
    next:
      - text: Read the namespace's conditions
        command: kubectl describe namespace {{ ns.name }}
      - when: ns.blockerKind == 'apiservice' && ns.blockerName != ''
        text: Bring this API's server back, or delete the APIService if the add-on is gone
        command: kubectl describe apiservice {{ ns.blockerName }}
      - when: ns.blockerResource != ''
        text: >-
          Find the objects, and see that the controller that should finalize them runs. If it was in this namespace, run it
          in another. Forcing the namespace would orphan them
        command: >-
          kubectl get {{ ns.blockerResource }} -n {{ ns.name }}
          -o custom-columns=KIND:.kind,NAME:.metadata.name,FINALIZERS:.metadata.finalizers
      - when: ns.blockerKind == 'pods'
        text: Find the pods, and check that their nodes are alive
        command: kubectl get pods -n {{ ns.name }} -o wide
      - when: ns.blockerKind == 'guard'
        text: >-
          A namespace's deletion cannot be called back. To keep the data, find each claim's volume, and set its
          persistentVolumeReclaimPolicy to Retain
        command: kubectl get persistentvolumeclaims -n {{ ns.name }}
      - when: ns.blockerKind == 'guard'
        text: "Only then let all that is left go: kubectl annotate namespace {{ ns.name }} kubewitness/allow-delete=true --overwrite"
      - when: ns.blockerKind == 'policy'
        text: Let the policy's binding leave out the namespace controller, or this namespace
        command: kubectl get validatingadmissionpolicy {{ ns.blockerName }} -o yaml
      - when: ns.blockerKind == 'webhook'
        text: Bring the webhook's server back, or let its configuration leave out this namespace
        command: kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations
      - when: ns.blockerKind == 'own-finalizer'
        text: Start the controller that owns the finalizer
        command: kubectl get namespace {{ ns.name }} -o yaml
      - when: ns.blockerKind == 'controller'
        text: Check that kube-controller-manager is running
        command: kubectl get lease kube-controller-manager -n kube-system -o yaml

  - name: namespace-finalizers-forced
    description: Someone other than the namespace controller finalizes a namespace.
    source: namespaces
    when:
      - ns.step == 'finalized'
      # Under the shared account, a log with no user agent cannot tell the controllers apart.
      - "!(event.controller in ['namespace-controller', 'controller-manager'])"
    key: [ns.name]
    summary: "{{ alert.who }} forced the finalizers of namespace {{ ns.name }}"
    details:
      effect: What was still in it stays in etcd, and comes back if a namespace of this name is made again.
      blocker: "{{ ns.blockerKind in ['unknown', 'controller'] ? '' : ns.blocker }}"
    next:
      - when: ns.blockerResource != ''
        text: Find what was left behind, and clean up what it stood for outside the cluster
        command: kubectl get {{ ns.blockerResource }} -n {{ ns.name }}
      - when: ns.blockerResource == ''
        text: Find what was left behind
        command: kubectl get all,persistentvolumeclaims,configmaps -n {{ ns.name }}
