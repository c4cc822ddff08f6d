rules:
  - name: claim-deleted-in-use
    description: A deleted claim is still in use. Its data goes as soon as its pod stops.
    source: terminations
    when:
      - event.resource == 'persistentvolumeclaims'
    key: [event.namespace, object.name]
    deadline:
      after: 3m
      open: held.step == 'held' && 'kubernetes.io/pvc-protection' in held.finalizers
      close: held.step == 'gone' || !('kubernetes.io/pvc-protection' in held.finalizers)
      since: held.since
    severity: critical
    incident: "'claims in use in ' + event.namespace"
    summary: >-
      Claim {{ event.namespace }}/{{ object.name }} was deleted while in use{{ alert.resolved
      ? ', and has now gone' : ', and its data goes when its pod next stops' }}
    details:
      effect: A deletion cannot be taken back. Unless its volume's reclaim policy is Retain, the disk is deleted with the claim.
    next:
      - text: Do not restart the pod. Find the claim's volume, and the pod under "Used By"
        command: kubectl describe persistentvolumeclaim {{ object.name }} -n {{ event.namespace }}
      - text: >-
          Keep the data: edit that volume, and set persistentVolumeReclaimPolicy to Retain. Once the claim has gone,
          kubewitness restore binds a new one to it
        command: kubectl get persistentvolumes

  - name: stuck-in-deletion
    description: A finalizer still holds an object long after it was deleted.
    source: terminations
    key: [event.resource, event.namespace, object.name]
    deadline:
      after: 10m
      open: held.step != 'gone' && !('kubernetes.io/pvc-protection' in held.finalizers)
      close: held.step == 'gone'
      since: held.since
    # Each definition waits for objects of its own. Any other finalizer has one controller behind it.
    incident: "event.resource == 'customresourcedefinitions' ? 'definition ' + object.name : 'finalizer ' + held.finalizer"
    summary: >-
      {{ event.resource }}/{{ object.name }}{{ alert.where }} {{ alert.resolved ? 'was' : 'has been' }} stuck in deletion
      for {{ alert.age }}, held by {{ held.blocker }}
    details:
      finalizers: "{{ held.finalizers }}"
    next:
      - when: event.resource == 'customresourcedefinitions'
        text: Find the objects that remain, and see that their controller runs. If it was deleted too, install it again
        command: >-
          kubectl get {{ object.name }} -A
          -o custom-columns=NAMESPACE:.metadata.namespace,NAME:.metadata.name,FINALIZERS:.metadata.finalizers
      - when: "'kubernetes.io/pv-protection' in held.finalizers"
        text: A claim still uses this volume. To keep the data when that claim goes, set persistentVolumeReclaimPolicy to Retain
        command: kubectl edit persistentvolume {{ object.name }}
      - when: event.resource != 'customresourcedefinitions' && !('kubernetes.io/pv-protection' in held.finalizers)
        text: Find the controller that owns {{ held.finalizer }}, and see why it does not finish
        command: "kubectl describe {{ event.resource }} {{ object.name }} -n {{ event.namespace != '' ? event.namespace : 'default' }}"
      - when: "!('kubernetes.io/pv-protection' in held.finalizers)"
        text: >-
          Only if that controller is gone for good, remove the finalizer with kubectl edit. That orphans whatever it was
          to clean up, such as a disk, a load balancer or a DNS record

  - name: drain-blocked
    description: A disruption budget keeps refusing a pod's eviction.
    match:
      - verbs: [create]
        resources: [pods/eviction]
        outcomes: [done, failed]
    when:
      # The apiserver also answers 429 when it is overloaded.
      - event.code != 429 || event.refusal == '' || event.refusal.contains('disruption budget')
      - event.code < 300 || event.code in [404, 429]
    fields:
      refusal: "event.code == 429 ? event.refusal : ''"
    key: [event.namespace, event.name]
    deadline:
      after: 10m
      open: event.code == 429
      close: event.code != 429
      # Someone who gives up sends no request to say so.
      lapse: 2m
    incident: "'drain by ' + event.user"
    summary: >-
      A disruption budget {{ alert.resolved ? 'kept' : 'has kept' }} {{ alert.who }} from evicting pod
      {{ event.namespace }}/{{ event.name }} for {{ alert.age }}
    details:
      budget: "{{ fields.refusal }}"
    next:
      - text: Find the budget that allows no disruption. Add a replica, mend the pods that are not ready, or loosen it
        command: kubectl get poddisruptionbudgets -n {{ event.namespace }}
      - text: See the pods that it counts
        command: kubectl get pods -n {{ event.namespace }} -o wide
