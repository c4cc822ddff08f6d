# What counts as a deletion, and how windows and episodes add up.
tests:
  - name: nine in a minute are quiet
    events: [{repeat: 9, verb: delete, resource: pods, namespace: shop, name: web-$n}]

  - name: ten in a minute are one critical incident
    events: [{repeat: 10, every: 6s, user: ann, verb: delete, resource: pods, namespace: shop, name: web-$n}]
    alerts:
      - {rule: bulk-delete, severity: critical, count: 10, user: ann, status: firing, incident: a}
      - {rule: mass-pod-removal, severity: critical, count: 10, summary: ann deleted 10 pods in shop, incident: a}

  - name: ten in a little over a minute are quiet
    events: [{repeat: 10, every: 7s, verb: delete, resource: pods, namespace: shop, name: web-$n}]

  - name: an alert resolves a minute after its last deletion, and the next burst is a new alert in the same incident
    events:
      - {repeat: 10, verb: delete, resource: secrets, namespace: shop, name: s-$n}
      - {at: 5m, repeat: 12, verb: delete, resource: secrets, namespace: shop, name: s-$n}
    alerts:
      - {rule: bulk-delete, severity: warning, count: 10, status: resolved, incident: a}
      - {rule: bulk-delete, count: 12, status: firing, incident: a}

  - name: a burst soon after the last one ended is not lost
    events:
      - {repeat: 10, verb: delete, resource: secrets, namespace: shop, name: s-$n}
      - {at: 70s, repeat: 12, verb: delete, resource: secrets, namespace: shop, name: t-$n}
    alerts: [{rule: bulk-delete, count: 10}, {rule: bulk-delete, count: 12}]

  - name: an episode lasts an hour at most
    events: [{repeat: 1000, every: 5s, verb: delete, resource: secrets, namespace: shop, name: s-$n}]
    alerts: [{rule: bulk-delete, count: 721, status: resolved}, {rule: bulk-delete, count: 279, status: firing}]

  - name: a bystander with the same agent long before is not blamed
    rules: [mass-pod-removal]
    events:
      - {user: bob, userAgent: kubectl, verb: delete, resource: pods, namespace: lab, name: one}
      - {at: 20m, repeat: 60, user: ann, userAgent: kubectl, verb: delete, resource: pods, namespace: shop, name: web-$n}
    alerts: [{rule: mass-pod-removal, count: 60, never: bob}]

  - name: a total that only several users reach is a warning
    events: [{repeat: 12, user: user-$n, userAgent: kubectl, verb: delete, resource: pods, namespace: shop, name: web-$n}]
    alerts: [{rule: mass-pod-removal, severity: warning, count: 12}]

  - name: changing the agent hides nothing
    events: [{repeat: 40, user: ann, userAgent: agent-$n, verb: delete, resource: pods, namespace: shop, name: web-$n}]
    alerts: [{rule: bulk-delete, severity: critical, count: 40}]

  - name: posing as a controller hides nothing
    events:
      - repeat: 10
        user: system:serviceaccount:kube-system:some-add-on
        impersonated: system:serviceaccount:kube-system:replicaset-controller
        userAgent: kube-controller-manager/v1.34.3/replicaset-controller
        verb: delete
        resource: pods
        namespace: shop
        name: web-$n
    alerts: [{rule: bulk-delete, count: 10}, {rule: mass-pod-removal, severity: critical}]

  - name: controllers that share one account are told apart by their agents
    events:
      - {repeat: 20, user: "system:kube-controller-manager", userAgent: k3s/v1.35/replicaset-controller, verb: delete, resource: pods, namespace: a, name: web-$n}
      - {repeat: 11, user: "system:kube-controller-manager", userAgent: k3s/v1.35/generic-garbage-collector, verb: delete, resource: pods, namespace: b, name: db-$n}
    alerts: [{rule: collected-without-cause}, {rule: mass-pod-removal, count: 11, namespace: b, severity: critical}]

  - name: one object deleted again and again counts once
    events: [{repeat: 30, verb: delete, resource: pods, namespace: shop, name: web, response: {metadata: {name: web, uid: one}}}]

  - name: a pod that comes back counts each time
    rules: [mass-pod-removal]
    events: [{repeat: 12, verb: delete, resource: pods, namespace: shop, name: db-0, response: {metadata: {name: db-0, uid: uid-$n}}}]
    alerts: [{rule: mass-pod-removal, count: 12}]

  - name: a pod that is evicted and then deleted counts once
    events:
      - {repeat: 6, verb: create, resource: pods/eviction, namespace: shop, name: web-$n, code: 201}
      - {at: 5s, repeat: 6, verb: delete, resource: pods, namespace: shop, name: web-$n, response: {metadata: {name: web-$n, uid: uid-$n}}}

  - name: refused and failed requests are no deletions
    events:
      - {repeat: 20, verb: create, resource: pods/eviction, namespace: shop, name: web-$n, code: 429}
      - {repeat: 20, verb: delete, resource: pods, namespace: shop, name: web-$n, code: 404}
      - {repeat: 20, verb: delete, resource: pods, namespace: shop, name: web-$n, code: 403}
      - {verb: deletecollection, resource: pods, namespace: shop, query: labelSelector=a%3Db, code: 403}

  - name: deletes that time out count
    rules: [bulk-delete]
    events: [{repeat: 10, verb: delete, resource: secrets, namespace: shop, name: s-$n, code: 504}]
    alerts: [{rule: bulk-delete, count: 10, outcome: timeout}]

  - name: dry runs are quiet
    events:
      - {repeat: 10, verb: delete, resource: pods, namespace: a, name: web-$n, query: dryRun=All}
      - {repeat: 10, verb: delete, resource: pods, namespace: b, name: web-$n, request: {dryRun: [All]}}
      - {repeat: 10, verb: create, resource: pods/eviction, namespace: c, name: web-$n, request: {deleteOptions: {dryRun: [All]}}}

  - name: a dry run in the query is void when there is a body
    events: [{repeat: 10, verb: delete, resource: secrets, namespace: shop, name: s-$n, query: dryRun=All, request: {kind: DeleteOptions}}]
    alerts: [{rule: bulk-delete, count: 10}]

  - name: Events and Leases are left out
    events:
      - {repeat: 20, verb: delete, resource: events, namespace: shop, name: e-$n}
      - {repeat: 20, verb: delete, resource: leases, namespace: shop, name: l-$n}

  - name: a custom resource called pods is no pod
    events: [{repeat: 10, verb: delete, resource: pods.example.com, namespace: shop, name: p-$n}]
    alerts: [{rule: bulk-delete, severity: warning, summary: 10 pods.example.com}]

  - name: a deletecollection with no selector fires however few it takes
    events: [{verb: deletecollection, resource: services, namespace: shop, response: {items: [{metadata: {name: a}}, {metadata: {name: b}}]}}]
    alerts: [{rule: bulk-delete, count: 2}]

  - name: an empty selector is no selector
    events: [{verb: deletecollection, resource: pods, namespace: shop, query: "labelSelector="}]
    alerts: [{rule: bulk-delete, count: unknown}, {rule: mass-pod-removal, count: unknown, severity: critical}]

  - name: a small, an empty or a harmless deletecollection is quiet
    events:
      - {verb: deletecollection, resource: pods, namespace: a, query: labelSelector=a, response: {items: [{metadata: {name: a}}]}}
      - {verb: deletecollection, resource: pods, namespace: b, response: {kind: PodList, items: []}}
      - {verb: deletecollection, resource: pods, namespace: c, query: fieldSelector=status.phase%3DSucceeded}
      - {verb: deletecollection, resource: pods, namespace: d, query: fieldSelector=metadata.name%3Done}

  - name: nodes prove the reach of a deletecollection, less the pods that others deleted
    events:
      - {verb: deletecollection, resource: pods, namespace: shop, query: labelSelector=app}
      - {repeat: 3, user: "system:serviceaccount:kube-system:replicaset-controller", verb: delete, resource: pods, namespace: shop, name: web-$n}
      - {at: 2s, repeat: 15, user: "system:node:n1", verb: delete, resource: pods, namespace: shop, name: web-$n}
    alerts: [{rule: bulk-delete, count: unknown, atLeast: 12}, {rule: mass-pod-removal, count: unknown, atLeast: 12}]

  - name: a node that deletes running pods is a client like any other
    rules: [bulk-delete]
    events: [{repeat: 10, user: "system:node:n1", verb: delete, resource: pods, namespace: shop, name: web-$n, request: {kind: DeleteOptions}}]
    alerts: [{rule: bulk-delete, user: "system:node:n1"}]

  - name: scaling nine pods to zero, or many to one, is quiet
    events:
      - {repeat: 3, verb: patch, resource: deployments/scale, namespace: shop, name: web, response: {spec: {}, status: {replicas: 9}}}
      - {verb: patch, resource: deployments, namespace: shop, name: api, response: {spec: {replicas: 1}, status: {replicas: 40}}}
    rules: [scaled-to-zero]

  - name: scaling ten to zero fires
    events: [{repeat: 2, verb: update, resource: statefulsets, namespace: shop, name: db-$n, response: {spec: {replicas: 0}, status: {replicas: 5}}}]
    alerts: [{rule: scaled-to-zero, count: 10}]

  - name: a deleted definition fires once
    events: [{verb: delete, resource: customresourcedefinitions, name: widgets.example.com}]
    alerts: [{rule: crd-deleted, summary: widgets.example.com}]

  - name: a definition or a claim that was not deleted is quiet
    rules: [crd-deleted, protected-deleted, bulk-delete, mass-pod-removal]
    events:
      - {verb: delete, resource: customresourcedefinitions, name: widgets.example.com, code: 403}
      - {verb: delete, resource: persistentvolumeclaims, namespace: db, name: data, query: dryRun=All}

  - name: a pod a day does not make twelve routine
    rules: [mass-pod-removal]
    events:
      - {repeat: 3, every: 24h, verb: delete, resource: pods, namespace: shop, name: old-$n}
      - {at: 72h, repeat: 12, verb: delete, resource: pods, namespace: shop, name: web-$n}
    alerts: [{rule: mass-pod-removal, severity: critical}]

  - name: retries on one pod do not hide a slow drip
    events:
      - {repeat: 1500, every: 1s, verb: delete, resource: pods, namespace: shop, name: stuck}
      - {repeat: 55, every: 27s, verb: delete, resource: pods, namespace: shop, name: web-$n}
    alerts: [{rule: bulk-delete, count: 56}, {rule: mass-pod-removal, count: 56}]

  - name: a collection of another kind and one pod are not pods wholesale
    events:
      - {verb: deletecollection, resource: configmaps, namespace: shop}
      - {at: 1s, verb: delete, resource: pods, namespace: shop, name: web}
    alerts: [{rule: bulk-delete, severity: warning, summary: an unknown number of configmaps}]

  - name: a precondition shows a UID
    rules: [mass-pod-removal]
    events: [{repeat: 12, verb: delete, resource: pods, namespace: shop, name: db-0, request: {preconditions: {uid: uid-$n}}}]
    alerts: [{rule: mass-pod-removal, count: 12}]

  - name: a rollout controller, or a label on a stopping workload, scales nothing to zero
    events:
      - verb: update
        resource: replicasets
        namespace: shop
        name: web-1
        response: {metadata: {ownerReferences: [{kind: Rollout}]}, spec: {replicas: 0}, status: {replicas: 10}}
      - {verb: patch, resource: statefulsets, namespace: shop, name: db, request: {metadata: {labels: {}}}, response: {spec: {replicas: 0}, status: {replicas: 11}}}
