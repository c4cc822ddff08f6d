rules:
  - name: service-down
    description: A change or a deletion leaves a Service that had ready endpoints with none.
    source: outages
    when:
      - outage.symptom == 'no-endpoints' && !harm.harmless && routine.days < 3
    key: &subject [event.namespace, outage.kind, object.name]
    deadline: &twoMinutes
      after: 2m
      open: &isDown outage.step == 'down'
      # A pod that keeps crashing is ready now and then, so a moment's work ends no alert that has fired.
      close: &isOver outage.step in ['ended', 'gone'] || outage.step == 'back' && outage.age < rule.after
      since: outage.since
    summary: Service {{ event.namespace }}/{{ object.name }} lost all its endpoints after {{ outage.because }}
    next:
      - &undo
        when: party.verb in ['update', 'patch'] && party.namespace != ''
        text: "Undo the change to {{ party.resource }}/{{ party.name }}: read this manifest, and pipe it to kubectl replace -f -"
        command: >-
          kubewitness restore {{ party.resource + '/' + party.name }} -n {{ party.namespace }} --cluster {{ alert.cluster }} --at {{ party.before }}
      - &undoClusterWide
        when: party.verb in ['update', 'patch'] && party.namespace == '' && party.resource != 'nodes'
        text: "Undo the change to {{ party.resource }}/{{ party.name }}: read this manifest, and pipe it to kubectl replace -f -"
        command: kubewitness restore {{ party.resource + '/' + party.name }} --cluster {{ alert.cluster }} --at {{ party.before }}
      - &remove
        when: party.verb == 'create'
        text: Mend {{ party.resource }}/{{ party.name }}, or save it with this command and then remove it with kubectl delete
        command: "kubectl get {{ party.resource }} {{ party.name }} -n {{ party.namespace != '' ? party.namespace : 'default' }} -o yaml"
      - &diff
        when: party.verb in ['update', 'patch']
        text: See what changed
        command: >-
          kubewitness activity --diff --user {{ party.user }} --cluster {{ alert.cluster }}
          --since {{ party.time - duration('1m') }} --until {{ party.time + duration('1m') }}
      - &pods
        text: See the pods in {{ event.namespace }}, and why they are not ready
        command: kubectl get pods -n {{ event.namespace }} -o wide --show-labels

  - name: rollout-failed
    description: A rollout leaves a workload that had ready pods with none.
    source: outages
    when:
      - outage.symptom == 'no-ready-pods' && !harm.harmless
    key: *subject
    deadline: {after: 10m, open: *isDown, close: *isOver, since: outage.since}
    summary: "{{ outage.kind }} {{ event.namespace }}/{{ object.name }} was left with no ready pod after {{ outage.because }}"
    next: [*undo, *undoClusterWide, *remove, *diff, *pods]

  - name: pods-refused
    description: A webhook, a policy or a quota that someone set up, or broke, keeps controllers from making pods.
    source: outages
    when:
      - outage.symptom == 'pods-refused' && !harm.harmless
    key: [event.namespace, outage.refusedBy]
    deadline: *twoMinutes
    severity: "outage.failsClosed ? 'critical' : 'warning'"
    summary: >-
      New pods{{ alert.where }} were refused {{ outage.failsClosed ? 'because calls to ' + outage.refusedBy + ' failed'
      : 'because of ' + outage.refusedBy }}, after {{ outage.because }}
    details:
      effect: A pod that stops there is not replaced.
    next:
      - *undo
      - *undoClusterWide
      - *remove
      - when: outage.failsClosed && party.verb in ['delete', 'deletecollection']
        text: >-
          If {{ outage.refusedBy }} was meant to go too, find the configuration that lists it, and remove that with kubectl delete.
          Until then no pod can be made, not even its own
        command: >-
          kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations
          -o 'custom-columns=KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name'
      - *diff
      - text: Read the refusals
        command: kubectl get events -n {{ event.namespace }} --field-selector reason=FailedCreate

  - name: nodes-cordoned
    description: Most nodes, and at least three, are cordoned at once.
    source: outages
    when:
      - outage.symptom == 'nodes-cordoned' && !harm.harmless
    key: [outage.symptom]
    deadline: *twoMinutes
    severity: "outage.count == outage.knownNodes ? 'critical' : 'warning'"
    summary: >-
      {{ outage.count }} of the {{ outage.knownNodes }} known nodes were cordoned{{ party.user != '' ? ', the most by ' + party.who : '' }}:
      {{ outage.nodes }}
    details:
      effect: New pods stay Pending if no other node has room for them.
    next:
      - text: Stop whatever cordons them. Then run kubectl uncordon for each of these nodes
        command: kubectl get nodes --field-selector spec.unschedulable=true
      - text: See which pods wait
        command: kubectl get pods -A --field-selector status.phase=Pending

  - name: nodes-shut-out
    description: After a change to aws-auth, the apiserver turns kubelets away.
    source: outages
    when:
      - outage.symptom == 'nodes-shut-out'
    key: [outage.symptom]
    deadline: *twoMinutes
    severity: critical
    summary: "The apiserver shut out {{ count(outage.count, 'nodes') }} after {{ outage.because }}: {{ outage.nodes }}"
    details:
      effect: Kubernetes takes these nodes to be down, and removes their pods after five minutes.
    next:
      - *undo
      - text: Or add the nodes' role to mapRoles again, with the groups system:bootstrappers and system:nodes
        command: kubectl get configmap aws-auth -n kube-system -o yaml
      - text: See which nodes are not ready
        command: kubectl get nodes
