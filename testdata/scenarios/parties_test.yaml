# What adds up for one responsible party, and the rules on single vital objects and on what is stuck.
tests:
  - name: a party's own deletes add to what its cascades remove
    rules: [mass-pod-removal]
    events:
      - {repeat: 5, user: ann, verb: delete, resource: pods, namespace: shop, name: own-$n}
      - {at: 1s, user: ann, verb: delete, resource: statefulsets, namespace: shop, name: db}
      - &collected {at: 2s, repeat: 5, user: &collector "system:serviceaccount:kube-system:generic-garbage-collector", verb: delete, resource: pods, namespace: shop, name: db-$n}
    alerts: [{rule: mass-pod-removal, count: 10, summary: after ann deleted statefulset db}]

  - name: a slow purge of objects
    events: [{repeat: 50, every: 30s, verb: delete, resource: secrets, namespace: shop, name: s-$n}]
    alerts: [{rule: bulk-delete, count: 50}]

  - name: a slow purge of claims
    rules: [volumes-deleted]
    events: [{repeat: 3, every: 10m, verb: delete, resource: persistentvolumeclaims, namespace: shop, name: data-$n}]
    alerts: [{rule: volumes-deleted, severity: critical, count: 3}]

  - name: two claims and their volumes are two losses, not four
    rules: [volumes-deleted, namespaces-emptied]
    log: ../incidents/namespace-with-volumes-pruned.jsonl.gz

  - name: four namespaces with running pods
    rules: [namespaces-emptied]
    log: ../incidents/apply-prune-namespaces.jsonl.gz
    alerts: [{rule: namespaces-emptied, severity: critical, count: 4}]

  - name: cluster DNS is vital
    events: [{verb: delete, resource: deployments, namespace: kube-system, name: coredns}]
    alerts: [{rule: vital-deleted, severity: critical, summary: deleted deployment coredns in kube-system}]

  - name: its namesake elsewhere, and other ConfigMaps in kube-system, are not
    rules: [vital-deleted]
    events:
      - {verb: delete, resource: deployments, namespace: shop, name: coredns}
      - {verb: delete, resource: configmaps, namespace: kube-system, name: scratch}

  - name: a load balancer
    log: ../incidents/loadbalancer-deleted.jsonl.gz
    alerts: [{rule: load-balancer-deleted, severity: warning}]

  - name: an ordinary Service
    rules: [load-balancer-deleted]
    events: [{verb: delete, resource: services, namespace: shop, name: web, response: {metadata: {name: web}, spec: {type: ClusterIP}}}]

  - name: Secrets that go with their runners' pods have a cause
    rules: [collected-without-cause]
    events:
      - {repeat: 12, every: 4s, user: runner, verb: delete, resource: pods, namespace: ci, name: job-$n}
      - {at: 30s, repeat: 12, every: 4s, user: "system:node:n1", verb: delete, resource: pods, namespace: ci, name: job-$n}
      - {at: 30200ms, repeat: 12, every: 4s, user: *collector, verb: delete, resource: secrets, namespace: ci, name: token-$n}

  - name: a definition explains garbage collection until it has gone
    rules: [collected-without-cause]
    events:
      - {user: ann, verb: delete, resource: customresourcedefinitions, name: brokers.example.com}
      - {at: 1m, user: "system:apiserver", verb: update, resource: customresourcedefinitions/status, name: brokers.example.com}
      - {at: 62s, repeat: 12, user: *collector, verb: delete, resource: deployments, namespace: shop, name: part-$n}

  - name: a DaemonSet loses its nodes
    log: ../incidents/daemonset-label-removed.jsonl.gz
    alerts: [{rule: daemonset-emptied, count: 12, summary: DaemonSet calico-node in cni lost 12 pods after alice@example.com changed the labels}]

  - name: a DaemonSet's rollout
    rules: [daemonset-emptied]
    log: ../incidents/quiet-daemonset-rollout.jsonl.gz

  - name: three quarters of a workload are scaled away
    events: [&scale {verb: patch, resource: deployments/scale, namespace: shop, name: web, request: {spec: {replicas: 4}}, response: {spec: {replicas: 4}, status: {replicas: 16}}}]
    alerts: [{rule: scaled-down, summary: from 16 pods to 4}]

  - name: fewer than that, a small workload, an autoscaler and a label are quiet
    rules: [scaled-down]
    events:
      - {<<: *scale, response: {spec: {replicas: 5}, status: {replicas: 16}}}
      - {<<: *scale, response: {spec: {replicas: 1}, status: {replicas: 10}}}
      - {<<: *scale, user: "system:serviceaccount:keda:keda-operator"}
      - {<<: *scale, resource: deployments, request: {metadata: {labels: {a: b}}}}

  - name: a deleted claim that is still in use is urgent
    rules: [claim-deleted-in-use, stuck-in-deletion]
    events:
      - &released {user: "system:serviceaccount:kube-system:pvc-protection-controller", verb: update, resource: persistentvolumeclaims, namespace: shop, name: other}
      - &claim
        {at: 1s, user: ann, verb: delete, resource: persistentvolumeclaims, namespace: shop, name: data,
         response: {metadata: {name: data, deletionTimestamp: "2026-01-05T12:00:01Z", finalizers: [kubernetes.io/pvc-protection]}}}
    wait: 15m
    alerts: [{rule: claim-deleted-in-use, severity: critical, status: firing, user: ann}]

  - name: so is the first claim ever deleted, in a log that shows what controllers do
    rules: [claim-deleted-in-use]
    events:
      - {user: "system:serviceaccount:kube-system:replicaset-controller", verb: create, resource: pods, namespace: shop, code: 201}
      - *claim
    wait: 15m
    alerts: [{rule: claim-deleted-in-use, status: firing}]

  - name: one that is released soon is not
    rules: [claim-deleted-in-use]
    events: [*claim, {<<: *released, at: 40s, name: data}]
    wait: 15m

  - name: nor is one in a log that would not show its release
    rules: [claim-deleted-in-use]
    events: [*claim]
    wait: 15m

  - name: a finalizer holds a pod
    events:
      - &patched {user: ann, verb: patch, resource: pods, namespace: shop, name: other}
      - &pod
        {at: 1s, user: ann, verb: delete, resource: pods, namespace: shop, name: web,
         response: {metadata: {name: web, deletionTimestamp: "2026-01-05T12:00:01Z", finalizers: [example.com/drain]}}}
    wait: 3h
    alerts: [{rule: stuck-in-deletion, summary: "has been stuck in deletion for 3h, held by finalizer example.com/drain"}]

  - name: people's patches say nothing about the Job controller's
    rules: [stuck-in-deletion]
    events:
      - *patched
      - {<<: *pod, response: {metadata: {name: web, deletionTimestamp: "2026-01-05T12:00:01Z", finalizers: [batch.kubernetes.io/job-tracking]}}}
    wait: 15m

  - name: a budget refuses a drain
    log: ../incidents/drain-blocked-by-pdb.jsonl.gz
    alerts: [{rule: drain-blocked, status: firing, details: {budget: The disruption budget influxdb needs 1 healthy pods}}]

  - name: a drain that is given up, or gets through, is quiet
    rules: [drain-blocked]
    events:
      - &refused {repeat: 60, every: 5s, verb: create, resource: pods/eviction, namespace: shop, name: given-up, code: 429}
      - {<<: *refused, repeat: 108, name: through}
      - {at: 9m, verb: create, resource: pods/eviction, namespace: shop, name: through, code: 201}
    wait: 20m
