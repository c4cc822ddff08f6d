tests:
  - name: each refusal says who was stopped, and the garbage collector's names who set it off
    log: ../guard/refuses.jsonl.gz
    wait: 5m
    alerts:
      - {rule: guard-refused, severity: warning, outcome: denied, summary: stopped kubernetes-admin from deleting persistentvolumeclaim uploads in shop}
      - {rule: guard-refused, summary: stopped operator-manager from deleting all pods in shop, details: {effect: unguarded ones before that are gone}}
      - {rule: guard-refused, count: 2, summary: after dev@example.com deleted database orders}

  - name: a hold's refusals only inform
    log: ../guard/hold-refuses.jsonl.gz
    alerts: [{rule: hold-refused, severity: info, summary: A hold stopped operator-manager from deleting 2 pods in shop}]

  - name: a warning says what would have been refused
    rules: [guard-would-refuse, guard-refused]
    log: ../guard/warns.jsonl.gz
    alerts:
      - {rule: guard-would-refuse, severity: info, summary: would have stopped dev@example.com from deleting persistentvolumeclaim uploads in trial}
      - {rule: guard-would-refuse, summary: would have stopped operator-manager from deleting all pods in trial}

  - name: a namespace that the guard holds up is explained as that
    rules: [namespace-stuck-terminating, guard-refused]
    log: ../guard/holds-up-namespace.jsonl.gz
    wait: 11m
    alerts:
      - {rule: guard-refused, summary: after dev@example.com deleted namespace old}
      - {rule: namespace-stuck-terminating, summary: "held by the guard, which keeps the volume claims"}

  - name: each way of weakening the guard names who did it
    log: ../guard/lifted.jsonl.gz
    alerts:
      - {rule: guard-lifted, severity: warning, summary: operator-manager told the guard to let everything go in namespace shop}
      - {rule: guard-lifted, severity: warning, summary: dev@example.com set the guard to only warn on namespace shop}
      - {rule: guard-lifted, summary: dev@example.com took the guard off namespace trial}
      - {rule: guard-removed, severity: warning, user: kubernetes-admin}

  - name: a tool that sends whole namespaces is reported only when it changes something
    events:
      - &apply
        user: flux
        verb: patch
        resource: namespaces
        name: shop
        request: {apiVersion: v1, kind: Namespace}
        response: {metadata: {name: shop, labels: {kubewitness/guard: enforce}}}
      - {<<: *apply, at: 10m, repeat: 3, every: 10m, response: {metadata: {name: shop, labels: {kubewitness/guard: enforce}, annotations: {kubewitness/allow-delete: "true"}}}}
      - {<<: *apply, at: 1h, repeat: 3, every: 10m, response: &bare {metadata: {name: shop}}}
    alerts:
      - {rule: guard-lifted, user: flux, count: 1, summary: let everything go}
      - {rule: guard-lifted, user: flux, count: 1, summary: took the guard off}

  - name: a volume's own label counts, and the end of a trial only informs
    events:
      - {user: ann, verb: update, resource: persistentvolumes, name: disk, request: {metadata: {name: disk, labels: {kubewitness/guard: warn}}}}
      - {at: 1m, user: bob, verb: patch, resource: persistentvolumes, name: disk, request: {metadata: {labels: null}}, response: {metadata: {name: disk}}}
    alerts: [{rule: guard-lifted, user: bob, severity: info, summary: took the guard off persistentvolume disk}]

  - name: ordinary work around the guard is quiet
    rules: [guard-refused, hold-refused, guard-would-refuse, guard-lifted, guard-removed]
    events:
      # It was let go before the log began, and a tool keeps applying it.
      - {<<: *apply, name: old, repeat: 2, response: {metadata: {name: old, labels: {kubewitness/guard: enforce}, annotations: {kubewitness/allow-delete: "true"}}}}
      # A trial begins, and is enforced.
      - {<<: *apply, request: {metadata: {labels: {kubewitness/guard: warn}}}, response: {metadata: {name: shop, labels: {kubewitness/guard: warn}}}}
      - {<<: *apply, at: 1m, request: {metadata: {labels: {kubewitness/guard: enforce}}}}
      # One claim is let go, as a refusal says.
      - {at: 2m, verb: patch, resource: persistentvolumeclaims, namespace: shop, name: data, request: &letGo {metadata: {name: data, annotations: {kubewitness/allow-delete: "true"}}}, response: *letGo}
      # The log missed the label's removal, and a patch of another label is not behind it.
      - {<<: *apply, at: 3m, request: {metadata: {labels: {team: a}}}, response: *bare}
      # There is no guard to get past.
      - {<<: *apply, at: 4m, request: *letGo, response: {metadata: {name: shop, annotations: {kubewitness/allow-delete: "true"}}}}
      - {at: 5m, verb: delete, resource: validatingadmissionpolicies, name: kubewitness-guardian}
      - {at: 6m, verb: delete, resource: persistentvolumeclaims, namespace: shop, name: data, code: 403}
