tests:
  - name: a namespace that goes in time is only noted
    rules: [namespace-deleted, namespace-stuck-terminating, namespace-finalizers-forced]
    events:
      - &delete {user: ann, verb: delete, resource: namespaces, name: shop}
      - {at: 9m, user: &controller "system:serviceaccount:kube-system:namespace-controller", verb: update, resource: namespaces/finalize, name: shop}
    wait: 1h
    alerts: [{rule: namespace-deleted, severity: info, user: ann}]

  - name: a refused delete or a dry run begins nothing
    rules: [namespace-deleted, namespace-stuck-terminating]
    events: [{<<: *delete, code: 403}, {<<: *delete, request: {dryRun: [All]}}]
    wait: 1h

  - name: a controller that never started
    rules: &stuck [namespace-stuck-terminating]
    events: [*delete]
    wait: 11m
    alerts: [{rule: namespace-stuck-terminating, status: firing, user: ann, details: {blocker: never started, confirmed: unconfirmed}}]

  - name: pods that will not stop are one incident in two namespaces
    rules: *stuck
    log: ../recordings/namespaces-stuck-on-pods.jsonl.gz
    wait: 10m
    alerts:
      - {rule: namespace-stuck-terminating, namespace: team-a, details: {blocker: 3 pods that will not stop}, incident: a}
      - {rule: namespace-stuck-terminating, namespace: team-b, incident: a}

  - name: repeated and forced deletes are noted
    rules: *stuck
    log: ../recordings/namespace-stuck-then-forced.jsonl.gz
    alerts:
      - rule: namespace-stuck-terminating
        details: {blocker: finalizer example.com/backup on 1 configmap, attempts: Deleted again 2 times. Deleted with --force 1 time, endedBy: dev@example.com}

  - name: namespaces share an incident by blocker
    rules: *stuck
    events:
      - {repeat: 3, verb: delete, resource: namespaces, name: ns$n}
      - at: 5s
        repeat: 2
        user: *controller
        verb: update
        resource: namespaces/status
        name: ns$n
        request:
          metadata: {name: ns$n, deletionTimestamp: "2026-01-05T12:00:00Z"}
          spec: {finalizers: [kubernetes]}
          status: {conditions: [{type: NamespaceDeletionDiscoveryFailure, status: "True", message: "APIs: metrics.k8s.io/v1beta1: stale"}]}
    wait: 11m
    alerts:
      - {rule: namespace-stuck-terminating, namespace: ns0, details: {blocker: APIService v1beta1.metrics.k8s.io}, incident: a}
      - {rule: namespace-stuck-terminating, namespace: ns1, incident: a}
      - {rule: namespace-stuck-terminating, namespace: ns2, incident: b}

  - name: its own finalizer holds it past finalize, until a patch takes that away
    rules: *stuck
    events:
      - *delete
      - at: 6s
        user: *controller
        verb: update
        resource: namespaces/finalize
        name: shop
        response: {metadata: {name: shop, deletionTimestamp: "2026-01-05T12:00:00Z", finalizers: [example.com/own]}, spec: {}}
      - {at: 20m, user: bob, verb: patch, resource: namespaces, name: shop, response: {metadata: {name: shop, deletionTimestamp: "2026-01-05T12:00:00Z"}, spec: {}}}
    alerts: [{rule: namespace-stuck-terminating, status: resolved, summary: "20m, held by the namespace's own finalizer example.com/own", details: {endedBy: bob}}]

  - name: a sweep finds a deletion that predates the log
    events: [{repeat: 90, every: 8s, user: *controller, verb: deletecollection, resource: pods, namespace: old}]
    alerts: [{rule: namespace-stuck-terminating, namespace: old, details: {deletedBy: Not known}}]

  - name: the object's own timestamp says for how long
    events:
      - {user: *controller, verb: update, resource: namespaces/status, name: old, request: {metadata: {name: old, deletionTimestamp: "2025-12-22T12:00:00Z"}}}
    alerts: [{rule: namespace-stuck-terminating, summary: for 14d}]

  - name: a stuck namespace stays in its deleter's incident if that is loud
    events:
      - {repeat: 10, user: ann, verb: delete, resource: secrets, namespace: lab, name: s-$n}
      - {<<: *delete, at: 4s}
      - {at: 11m, user: bob, verb: update, resource: namespaces/finalize, name: shop}
    alerts:
      - {rule: bulk-delete, incident: a}
      - {rule: namespace-deleted, incident: a}
      - {rule: namespace-stuck-terminating, incident: a}
      - {rule: namespace-finalizers-forced, incident: b}

  - name: a sweep just after a forced finalize reopens nothing
    events:
      - *delete
      - {at: 1m, user: bob, verb: update, resource: namespaces/finalize, name: shop}
      - {at: 61s, user: *controller, verb: deletecollection, resource: pods, namespace: shop}
    wait: 1h
    alerts: [{rule: namespace-deleted, incident: a}, {rule: namespace-finalizers-forced, user: bob, incident: b}]

  - name: a name that is used again is another deletion, by another person
    events:
      - *delete
      - {at: 6s, user: *controller, verb: update, resource: namespaces/finalize, name: shop}
      - {at: 5m, verb: create, resource: namespaces, name: shop, code: 201}
      - {<<: *delete, at: 8m, user: bob}
    wait: 11m
    alerts:
      - {rule: namespace-deleted, user: ann, incident: a}
      - {rule: namespace-deleted, user: bob, incident: b}
      - {rule: namespace-stuck-terminating, user: bob, never: '"ann"', summary: for 11m, incident: b}

  - name: making it again proves that it went, though not when
    rules: *stuck
    events: [*delete, {at: 5m, verb: create, resource: namespaces, name: shop, code: 201}]
    wait: 1h

  - name: whoever only retries did not delete it
    events:
      - <<: *delete
        user: bob
        response:
          metadata: {name: shop, deletionTimestamp: "2025-12-22T12:00:00Z"}
          spec: {finalizers: [kubernetes]}
          status: {conditions: [{type: NamespaceDeletionContentFailure, status: "False"}]}
      - {repeat: 90, every: 8s, user: *controller, verb: deletecollection, resource: pods, namespace: old}
      - {<<: *delete, at: 5m, user: bob, name: old}
    alerts:
      - {rule: namespace-stuck-terminating, summary: Namespace shop has been, details: {deletedBy: Not known}}
      - {rule: namespace-stuck-terminating, summary: Namespace old has been, details: {attempts: Deleted again 1 time}}
