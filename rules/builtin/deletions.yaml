rules:
  - name: bulk-delete
    description: One party has many objects deleted, or asks for a whole collection to go.
    source: deletions
    when:
      - event.controller == ''
      - event.subresource != 'eviction'
      - event.resource != 'events' && event.resource != 'leases'
      - "!object.finished && !harm.harmless"
      - "!event.cascade"
      - event.outcome != 'denied' || event.wholesale
    key: [party.key, "event.outcome == 'denied' ? 'denied' : ''"]
    formerKey: [event.user, "event.outcome == 'denied' ? 'denied' : ''"]
    window:
      thresholds: [{count: 10, within: 1m}, {count: 50, within: 30m}]
      atOnce: event.wholesale || !object.known
    severity: >-
      alert.outcome != 'denied' && 'pods' in alert.resources &&
      (alert.resources['pods'] - alert.phaseUnknown >= alert.threshold || 'pods' in alert.wholesale) ? 'critical' : 'warning'
    routine: true
    summary: >-
      {{ alert.because != '' ? alert.what + ' deleted' + alert.where + ' after ' + alert.because
      : alert.who + (alert.outcome == 'denied' ? ' was refused deleting ' : alert.outcome in ['timeout', 'interrupted'] ? ' was deleting ' : ' deleted ')
      + alert.what + alert.where + (alert.outcome == 'timeout' ? ' when the request timed out'
      : alert.outcome == 'interrupted' ? ' when the request failed midway' : '') }}
    details:
      selector: "{{ event.selector }}"
      revision: "{{ party.revision }}"
    next:
      - &story
        when: alert.outcome != 'denied'
        text: See all that was removed, and what is back
        command: kubewitness incidents {{ alert.incident }}
      - &activity
        when: party.controller == '' && party.user != ''
        text: See what else this user has done
        command: >-
          kubewitness activity --user {{ party.user }} --cluster {{ alert.cluster }}
          --since {{ alert.startsAt - duration('1h') }} --until {{ alert.startsAt + duration('1h') }}
      - &permissions
        when: party.controller == '' && party.user != ''
        text: See what this user may do
        command: "kubectl auth can-i --list {{ party.asFlags }} -n {{ alert.namespace != '' ? alert.namespace : 'default' }}"

  - name: mass-pod-removal
    description: One user agent deletes or evicts many running pods, or one party has that done.
    source: deletions
    match: [{resources: [pods]}]
    when:
      # Rollouts, scale-downs and Jobs remove pods all day.
      - >-
        !(event.controller in ['replicaset-controller', 'replication-controller', 'statefulset-controller',
        'daemon-set-controller', 'deployment-controller', 'job-controller', 'cronjob-controller', 'controller-manager'])
      - "!object.finished && !harm.harmless"
      - "!cause.housekeeping"
      - event.outcome != 'denied'
      - object.known || (event.wholesale || event.selector == '(not logged)') && !event.cascade
    # Direct deletes count by user agent, since one faulty program may run under many accounts. They
    # also add to what their party's cascades remove.
    key: ["party.indirect ? 'cascade' : event.userAgent != '' ? event.userAgent : event.user", "party.indirect ? party.key : ''"]
    formerKey: ["event.cascade && cause.known ? 'cascade' : event.userAgent != '' ? event.userAgent : event.user", cause.key]
    window:
      thresholds: [{count: 10, within: 1m}, {count: 50, within: 30m}]
      atOnce: "!object.known"
      alsoUnder: ["'cascade'", party.key]
    severity: >-
      alert.unexplained ? 'critical' :
      event.controller != '' ? 'warning' :
      alert.atOnce || alert.mostByOneUser >= alert.threshold && alert.count - alert.evicted - alert.phaseUnknown >= alert.threshold
      ? 'critical' : 'warning'
    routine: true
    summary: >-
      {{ alert.because != '' ? alert.what + ' removed' + alert.where + ' after ' + alert.because
      : party.indirect ? alert.what + ' removed' + alert.where + ' by ' + alert.who + ', with no cause in sight'
      : alert.who + (alert.outcome in ['timeout', 'interrupted'] ? ' was deleting ' : alert.count > 0 && alert.evicted == alert.count ? ' evicted ' : ' deleted ')
      + alert.what + alert.where + (alert.outcome == 'timeout' ? ' when the request timed out'
      : alert.outcome == 'interrupted' ? ' when the request failed midway' : '') }}
    next:
      - text: See whether the pods have come back
        command: kubectl get pods -n {{ alert.namespace }} -o wide
      - *story
      - &owners
        when: party.fault == 'garbage-collector'
        text: Look for owner references that point at nothing, or across namespaces
        command: kubectl get events -A --field-selector reason=OwnerRefInvalidNamespace
      - when: event.controller in ['pod-garbage-collector', 'node-controller'] || alert.evicted > 0
        text: Check the nodes
        command: kubectl get nodes -o wide
      - *activity
      - *permissions

  - name: workloads-deleted
    description: One party has several running workloads deleted, each of which may be too small for mass-pod-removal.
    source: deletions
    match: [{resources: [pods]}]
    when:
      # A pod shows that its workload was running. A ReplicaSet that is deleted alone is simply made again.
      - event.controller in ['generic-garbage-collector', 'namespace-controller']
      - object.workload != '' && cause.resource != 'replicasets'
      - "!object.finished && !cause.housekeeping && !harm.harmless"
    key: [party.key]
    window:
      thresholds: [{count: 5, within: 1m}, {count: 10, within: 30m}]
      distinct: event.namespace + '/' + object.workload
    severity: critical
    routine: true
    summary: >-
      {{ party.fault != '' ? party.who + ' removed ' + string(alert.count) + ' running workloads' + alert.where
      : party.resource in ['deployments', 'statefulsets', 'daemonsets']
      ? party.who + ' deleted ' + string(alert.count) + ' running workloads' + alert.where
      : string(alert.count) + ' running workloads removed' + alert.where + ' after ' + alert.because }}
    next: [*story, *activity]

  - name: namespaces-emptied
    description: One party deletes several namespaces that had running pods.
    source: deletions
    extends: mass-pod-removal
    match: [{resources: [pods]}]
    when:
      - cause.resource == 'namespaces' && object.known && !object.finished && !harm.harmless
    key: [party.key]
    window:
      # kubectl waits for each namespace to go, so a loop takes about a minute for each.
      thresholds: [{count: 3, within: 5m}, {count: 10, within: 30m}]
      distinct: event.namespace
    severity: critical
    routine: true
    summary: "{{ party.who }} deleted {{ alert.count }} namespaces that had running pods"
    next: [*story, *activity]

  - name: protected-deleted
    description: Something that holds data is deleted.
    source: deletions
    match: [{resources: [persistentvolumeclaims, persistentvolumes, statefulsets]}]
    when: &holdsData
      - event.outcome != 'denied'
      # The namespace controller sweeps every kind, whether or not there is one.
      - object.known || !event.cascade
      - "!object.terminating"
      - "!cause.housekeeping && !harm.harmless"
    key: ["party.indirect ? 'cascade' : event.user", "party.indirect ? party.key : ''"]
    formerKey: ["event.cascade && cause.known ? 'cascade' : event.user", "cause.resource == 'persistentvolumeclaims' ? cause.user : cause.key"]
    severity: "alert.unexplained ? 'critical' : 'warning'"
    routine: true
    summary: &removed >-
      {{ alert.because != '' ? alert.what + ' removed' + alert.where + ' after ' + alert.because
      : party.indirect ? alert.what + ' removed' + alert.where + ' by ' + alert.who + ', with no cause in sight'
      : alert.who + ' deleted ' + alert.what + alert.where }}
    next:
      - when: alert.namespace != ''
        text: See which StatefulSets and claims are left
        command: kubectl get statefulsets,persistentvolumeclaims -n {{ alert.namespace }}
      - *story

  - name: volumes-deleted
    description: One party has several volumes or claims deleted.
    source: deletions
    extends: protected-deleted
    match: [{resources: [persistentvolumeclaims, persistentvolumes]}]
    when: *holdsData
    # A claim and its volume are one loss, so the two kinds are not added up.
    key: [party.key, event.resource]
    window:
      thresholds: [{count: 3, within: 1m}, {count: 3, within: 30m}]
    severity: critical
    routine: true
    summary: *removed
    next: [*story]

  - name: volume-destroyed
    description: The data of an established volume is destroyed, or is about to be.
    source: deletions
    extends: protected-deleted
    match: [{resources: [persistentvolumeclaims, persistentvolumes]}]
    when: [harm.destroysData && !cause.housekeeping]
    key: [party.key]
    severity: critical
    # Only where the log does not show a volume's age. The loss of an established one is never routine.
    routine: true
    summary: *removed
    details:
      effect: Unless a volume's reclaim policy is Retain, its disk is deleted with it. Only a snapshot or a backup has the data then.
    next: [*story]

  - name: served-workload-deleted
    description: An established workload that could be reached from outside is deleted.
    source: deletions
    match: [{resources: [deployments, statefulsets, daemonsets]}]
    when:
      - object.reachable && object.age != 'young' && !object.terminating && !harm.harmless
    key: [party.key]
    routine: true
    summary: *removed
    details:
      effect: An Ingress, a route or a load balancer led to it. Requests from outside now fail.
    next: [*story, *activity]

  - name: nodes-deleted
    description: Several nodes are deleted whose pods had not been moved.
    source: deletions
    match: [{resources: [nodes]}]
    when: [object.stranded && !harm.harmless]
    key: [party.key]
    window:
      thresholds: [{count: 3, within: 1m}, {count: 3, within: 30m}]
    severity: critical
    routine: true
    summary: *removed
    details:
      effect: They were not drained first, so their pods stopped without warning.
    next:
      - text: See which nodes are left
        command: kubectl get nodes -o wide
      - *story
      - *activity

  - name: vital-deleted
    description: A single object that the whole cluster depends on is deleted.
    source: deletions
    objects:
      - deployments/kube-system/*
      - daemonsets/kube-system/*
      - statefulsets/kube-system/*
      - services/kube-system/*
      - configmaps/kube-system/aws-auth
      - configmaps/kube-system/coredns
      - configmaps/kube-system/kube-dns
      - daemonsets/openshift-dns/dns-default
      - services/openshift-dns/dns-default
    when:
      - object.listed && event.outcome != 'denied' && !object.terminating
      # A provider replaces its own add-ons.
      - party.controller == '' && harm.kind != 'add-on'
    key: [party.key]
    severity: critical
    routine: true
    summary: *removed
    details:
      effect: The whole cluster depends on this. Without it, names may not resolve, or nobody may be able to sign in.
    next:
      - when: event.name == 'aws-auth'
        text: Make it again as the cluster's creator or through an EKS access entry, since others may be locked out
      - *story
      - *activity

  - name: load-balancer-deleted
    description: A Service of type LoadBalancer is deleted, and its address with it.
    source: deletions
    match: [{resources: [services]}]
    when:
      - object.serviceType == 'LoadBalancer' && !object.terminating && !harm.harmless
    key: [party.key]
    routine: true
    summary: >-
      {{ alert.because != '' ? alert.what + ' of type LoadBalancer removed' + alert.where + ' after ' + alert.because
      : alert.who + ' deleted ' + alert.what + ' of type LoadBalancer' + alert.where }}
    details:
      effect: The cloud releases its address. A new Service usually gets another, so DNS records must be changed.
    next:
      - text: See which addresses the Services have now
        command: kubectl get services -n {{ alert.namespace }}
      - *story

  - name: collected-without-cause
    description: The garbage collector removes many objects, although none of their owners was deleted.
    source: deletions
    extends: mass-pod-removal
    when:
      - event.controller == 'generic-garbage-collector' && party.fault == 'garbage-collector'
      - "!object.finished && !object.terminating && !harm.harmless"
    key: [party.key]
    window:
      thresholds: [{count: 10, within: 1m}, {count: 50, within: 30m}]
    severity: critical
    summary: "The garbage collector removed {{ alert.what }}{{ alert.where }}, with no cause in sight"
    details:
      effect: It deletes whatever has an owner reference to nothing. That happens after a restore, and when a reference crosses namespaces.
    next: [*owners, *story]

  - name: daemonset-emptied
    description: A change to the labels of nodes makes a DaemonSet remove its pods from them.
    source: deletions
    extends: mass-pod-removal
    match: [{resources: [pods]}]
    when:
      - event.controller == 'daemon-set-controller' && party.resource == 'nodes'
    key: [party.key, event.namespace, object.ownerName]
    window:
      thresholds: [{count: 5, within: 1m}, {count: 10, within: 30m}]
    routine: true
    summary: "DaemonSet {{ object.ownerName }}{{ alert.where }} lost {{ alert.what }} after {{ alert.because }}"
    next:
      - text: Compare the DaemonSet's node selector with the nodes' labels
        command: kubectl get daemonset {{ object.ownerName }} -n {{ alert.namespace }} -o wide
      - text: See the nodes' labels
        command: kubectl get nodes --show-labels
      - *story

  - name: crd-deleted
    description: A CustomResourceDefinition is deleted, and with it every object of its kind.
    source: deletions
    match: [{resources: [customresourcedefinitions]}]
    when:
      - event.outcome != 'denied'
      - "!object.terminating && !harm.harmless"
    key: [party.key]
    formerKey: [event.user, cause.key]
    routine: true
    summary: "{{ alert.who }} deleted {{ alert.what }}{{ alert.because != '' ? ' after ' + alert.because : '' }}"
    details:
      effect: Every object of a deleted definition goes too, with no audit event of its own.
    next: [*story, *activity, *permissions]

  - name: definition-emptied
    description: A CustomResourceDefinition is deleted while objects of its kind are known to exist.
    source: deletions
    extends: crd-deleted
    match: [{resources: [customresourcedefinitions]}]
    when:
      - object.contents > 0 && event.outcome != 'denied' && !object.terminating && !harm.harmless
    key: [party.key]
    severity: critical
    summary: "{{ alert.who }} deleted {{ alert.what }} and the objects of that kind{{ alert.because != '' ? ', after ' + alert.because : '' }}"
    details:
      effect: To make the definition again does not bring its objects back.
    next: [*story, *activity]

  - name: scaled-to-zero
    description: One user scales workloads with many pods between them to zero.
    match: &workloadWrites
      - verbs: [update, patch]
        resources:
          - deployments
          - deployments/scale
          - statefulsets
          - statefulsets/scale
          - replicasets
          - replicasets/scale
          - replicationcontrollers
          - replicationcontrollers/scale
    when:
      - event.controller == '' && !harm.harmless
      # A Scale leaves a zero out.
      - has(response.spec) && response.spec.?replicas.orValue(0) == 0
      - response.?status.replicas.orValue(0) > 0
      # A rollout controller, such as Argo's, empties the old ReplicaSet.
      - &notARollout "!(event.resource in ['replicasets', 'replicationcontrollers'] && response.?metadata.ownerReferences.hasValue())"
      # Not whoever patches a label while the pods are stopping.
      - >-
        event.verb != 'patch' || event.subresource == 'scale' || request.?spec.replicas.hasValue() ||
        request.?patch.orValue([]).exists(op, op.path.endsWith('/replicas'))
    fields:
      pods: int(response.status.replicas)
    window:
      thresholds: [{count: 10, within: 1m}, {count: 50, within: 30m}]
      distinct: event.resource + '/' + event.namespace + '/' + event.name
      weight: fields.pods
    routine: true
    summary: "{{ alert.who }} scaled workloads with {{ count(alert.count, 'pods') }} to zero{{ alert.where }}"
    next:
      - text: See what is at zero
        command: kubectl get deployments,statefulsets -n {{ alert.namespace }}
      - *permissions

  - name: scaled-down
    description: One request takes at least 10 pods, and three quarters of them all, from a workload.
    extends: scaled-to-zero
    match: *workloadWrites
    when:
      - event.controller == '' && !harm.harmless
      - response.?spec.replicas.orValue(0) > 0
      - int(response.?status.replicas.orValue(0)) - int(response.spec.replicas) >= 10
      - int(response.spec.replicas) * 4 <= int(response.status.replicas)
      - *notARollout
      # An apply that drops the field sets it to null or, on the server's side, sends the whole object without it.
      - >-
        event.verb != 'patch' || event.subresource == 'scale' || has(request.kind) || 'replicas' in request.?spec.orValue({}) ||
        request.?patch.orValue([]).exists(op, op.path.endsWith('/replicas'))
    fields:
      from: int(response.status.replicas)
      to: int(response.spec.replicas)
    key: [event.user, event.resource, event.namespace, event.name]
    routine: true
    summary: >-
      {{ alert.who }} scaled {{ event.resource }}/{{ event.name }}{{ alert.where }} from {{ fields.from }} pods to {{ fields.to }}
    next:
      - text: See how many it has now. If an autoscaler should set the count, leave replicas out of the manifest only after handing that field over
        command: kubectl get {{ event.resource }} {{ event.name }} -n {{ event.namespace }}
      - *story
      - *activity
