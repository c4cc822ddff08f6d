rules:
  - name: guard-refused
    description: The guard refuses a deletion.
    source: guard
    when: [guard.step == 'refused']
    key: [party.key, event.controller]
    summary: >-
      The guard stopped {{ alert.who }} from deleting {{ alert.what }}{{ alert.where }}{{ alert.because != '' ? ', after ' + alert.because : '' }}
    details:
      effect: >-
        {{ event.verb == 'deletecollection' ? 'The request ended at the first object that is guarded. Any unguarded ones before that are gone.' : '' }}
    next:
      - when: event.controller == 'generic-garbage-collector' && alert.operands != ''
        first: true
        text: >-
          What the guard saved still has its dead owner, and goes as soon as the guard lets it. To keep it, remove that
          reference{{ alert.count > 1 ? ' from each' : '' }}:
          kubectl patch {{ alert.operands }} --type merge -p '{"metadata":{"ownerReferences":null}}'
      - when: alert.operands != '' && event.controller != 'namespace-controller'
        text: >-
          Only if it was meant, let it go. A controller that keeps trying then deletes it by itself:
          kubectl annotate {{ alert.operands }} kubewitness/allow-delete=true --overwrite
      - when: event.controller == 'namespace-controller'
        text: The namespace stays Terminating for as long as the guard keeps these. See what is left in it
        command: kubectl get persistentvolumeclaims,statefulsets -n {{ alert.namespace }}
      - when: event.resource == 'pods'
        text: See which pods are left
        command: kubectl get pods -n {{ alert.namespace }}
      - &activity
        when: party.controller == '' && party.user != ''
        text: See what else this user has done
        command: >-
          kubewitness activity --user {{ party.user }} --cluster {{ alert.cluster }}
          --since {{ alert.startsAt - duration('1h') }} --until {{ alert.startsAt + duration('1h') }}

  - name: hold-refused
    description: A hold refuses a deletion.
    source: guard
    when: [guard.step == 'held']
    key: [party.key]
    # Whoever placed the hold knows of the incident, and this only shows that it works.
    severity: info
    summary: "A hold stopped {{ alert.who }} from deleting {{ alert.what }}{{ alert.where }}"
    next: [*activity]

  - name: guard-would-refuse
    description: A deletion goes through where the guard only warns.
    source: guard
    when: [guard.step == 'warned']
    key: [party.key, event.controller, event.resource]
    severity: info
    # The weekly review lists these by their titles, so each has an incident of its own.
    incident: "'warning to ' + party.key + ' ' + event.controller + ' ' + event.resource"
    summary: >-
      The guard would have stopped {{ alert.who }} from deleting {{ alert.what }}{{ alert.where }}{{ alert.because != '' ? ', after ' + alert.because : '' }}
    next:
      - text: If this is ordinary work, give such objects the annotation kubewitness/allow-delete=true before you enforce the guard

  - name: guard-lifted
    description: Someone takes the guard's label off, lowers it to warn, or lets everything in a namespace go.
    source: guard
    when: ["guard.step in ['unlabelled', 'relaxed', 'annotated']"]
    key: [party.key, guard.step, guard.mode]
    severity: "guard.mode == 'warn' ? 'info' : 'warning'"
    finding: true
    summary: >-
      {{ alert.who }} {{ guard.step == 'unlabelled' ? 'took the guard off ' + alert.what
      : guard.step == 'relaxed' ? 'set the guard to only warn on ' + alert.what
      : 'told the guard to let everything go in ' + alert.what }}
    next:
      - when: guard.step != 'annotated'
        text: >-
          If this was not meant, put the label back:
          kubectl label {{ alert.operands }} kubewitness/guard={{ guard.mode == 'warn' ? 'warn' : 'enforce' }} --overwrite
      - when: guard.step == 'annotated'
        text: "If this was not meant, take the annotation off: kubectl annotate {{ alert.operands }} kubewitness/allow-delete-"
      - *activity

  - name: guard-removed
    description: A policy of the guard or of holds is deleted, or its binding.
    source: deletions
    match: [{resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]}]
    when:
      - object.name.matches('^kubewitness-(hold|guard(-labelled)?(-warn|-enforce)?)([.]|$)') && !object.terminating
    key: [party.key]
    summary: "{{ party.who }} took away the policies by which kubewitness guards or holds: {{ alert.what }}"
    next:
      - text: >-
          What these policies refused now goes through. If this was not meant, upgrade kubewitness's Helm release,
          or pipe these manifests to kubectl apply -f -
        command: kubewitness guard
      - *activity
