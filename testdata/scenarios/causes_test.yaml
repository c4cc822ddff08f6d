# Who is named when a controller does the deleting.
tests:
  - name: two cascades at once
    log: ../recordings/two-cascades.jsonl.gz
    alerts:
      - {rule: mass-pod-removal, severity: warning, count: 12, cause: dev@example.com, incident: a}
      - {rule: mass-pod-removal, severity: warning, count: 14, cause: operator-manager, incident: b}

  - name: owner references make a cause certain
    log: ../recordings/cascade-foreground.jsonl.gz
    alerts: [{rule: mass-pod-removal, count: 12, cause: dev@example.com, certainty: certain}]

  - name: an unrelated deletion is not blamed
    log: ../recordings/cascade-unexplained.jsonl.gz
    alerts:
      - {rule: mass-pod-removal, severity: critical, count: 12, cause: nobody, never: dev@example.com, incident: a}
      - {rule: collected-without-cause, severity: critical, count: 12, never: dev@example.com, incident: a}

  - name: a definition takes its objects' dependents
    log: ../recordings/cascade-from-crd.jsonl.gz
    alerts:
      - {rule: crd-deleted, user: dev@example.com, incident: a}
      - {rule: protected-deleted, count: 13, cause: dev@example.com, incident: a}
      - {rule: volumes-deleted, severity: critical, count: 12, incident: a}
      - {rule: mass-pod-removal, count: 12, cause: dev@example.com, certainty: likely, incident: a}

  - name: a custom resource takes its dependents
    log: ../recordings/cascade-from-custom-resource.jsonl.gz
    alerts:
      - {rule: protected-deleted, count: 13, cause: dev@example.com, incident: a}
      - {rule: volumes-deleted, severity: critical, count: 12, incident: a}
      - {rule: mass-pod-removal, summary: 12 pods removed in billing after dev@example.com deleted database ledger, incident: a}

  - name: a namespace takes its volumes
    log: ../recordings/namespace-with-volumes.jsonl.gz
    alerts:
      - {rule: namespace-deleted, severity: info, incident: a}
      - {rule: mass-pod-removal, severity: warning, count: 12, cause: dev@example.com, certainty: certain, incident: a}
      - {rule: protected-deleted, severity: warning, count: 3, cause: dev@example.com, incident: a}
      - {rule: volumes-deleted, severity: critical, count: 3, incident: a}

  - name: a taint
    log: ../recordings/node-tainted.jsonl.gz
    alerts: [{rule: mass-pod-removal, count: 12, cause: dev@example.com, summary: "tainted node node-2 with maintenance:NoExecute"}]

  - name: an unreachable node
    log: ../recordings/node-unreachable.jsonl.gz
    alerts: [{rule: mass-pod-removal, severity: warning, count: 12, summary: node node-2 became unreachable}]

  - name: a drain is a warning
    log: ../recordings/node-drain.jsonl.gz
    alerts: [{rule: mass-pod-removal, severity: warning, summary: dev@example.com evicted 16 pods}]

  - name: a CronJob's history
    log: ../recordings/quiet-cronjob-history.jsonl.gz

  - name: of two people who could have done it, nobody is named
    events:
      - {user: ann, verb: delete, resource: widgets.example.com, namespace: shop, name: one}
      - {user: bob, verb: delete, resource: gadgets.example.com, namespace: shop, name: two}
      - {at: 1s, repeat: 10, user: &gc "system:serviceaccount:kube-system:generic-garbage-collector", verb: delete, resource: pods, namespace: shop, name: db-$n}
    alerts: [{rule: mass-pod-removal, cause: nobody, severity: critical}]

  - name: a name settles it
    events:
      - {user: ann, verb: delete, resource: widgets.example.com, namespace: shop, name: db}
      - {user: bob, verb: delete, resource: gadgets.example.com, namespace: shop, name: two}
      - {at: 1s, repeat: 10, user: *gc, verb: delete, resource: pods, namespace: shop, name: db-$n}
    alerts: [{rule: mass-pod-removal, cause: ann, certainty: likely}]

  - name: a namesake in another namespace, a Service, an orphaning delete and an old one are not causes
    events:
      - {user: old, verb: delete, resource: statefulsets, namespace: shop, name: db}
      - {at: 20m, user: ann, verb: delete, resource: statefulsets, namespace: lab, name: db}
      - {at: 20m, user: bob, verb: delete, resource: services, namespace: shop, name: db}
      - {at: 20m, user: cy, verb: delete, resource: statefulsets, namespace: shop, name: db, request: {propagationPolicy: Orphan}}
      - {at: 20m1s, repeat: 10, user: *gc, verb: delete, resource: pods, namespace: shop, name: db-$n}
    rules: [mass-pod-removal]
    alerts: [{rule: mass-pod-removal, cause: nobody}]

  - name: an owner of the same name and another UID is not the cause
    events:
      - {user: ann, verb: delete, resource: daemonsets, namespace: shop, name: agent, response: {metadata: {name: agent, uid: old}}}
      - at: 1s
        repeat: 10
        user: *gc
        verb: delete
        resource: pods
        namespace: shop
        name: agent-bcdf$n
        response: {metadata: {name: agent-bcdf$n, uid: p$n, ownerReferences: [{kind: DaemonSet, name: agent, uid: new}]}}
    alerts: [{rule: collected-without-cause}, {rule: mass-pod-removal, cause: nobody}]

  - name: a pod's name may be cut short
    events:
      - {user: ann, verb: delete, resource: daemonsets, namespace: shop, name: a-very-long-release-name-kube-prometheus-stack-node-exporter-x}
      - {at: 1s, repeat: 10, user: *gc, verb: delete, resource: pods, namespace: shop, name: a-very-long-release-name-kube-prometheus-stack-node-exportbcdf$n}
    alerts: [{rule: mass-pod-removal, cause: ann}]

  - name: a later write that repeats a taint did not add it
    events:
      - {user: ann, verb: patch, resource: nodes, name: n1, request: &tainted {spec: {taints: [{key: k, effect: NoExecute}]}}}
      - {at: 1s, user: bob, verb: update, resource: nodes, name: n1, request: *tainted}
      - {at: 1s, user: cy, verb: patch, resource: nodes, name: n2, request: *tainted}
      - at: 5m
        repeat: 10
        user: system:serviceaccount:kube-system:node-controller
        verb: delete
        resource: pods
        namespace: shop
        name: web-$n
        response: {metadata: {name: web-$n}, spec: {nodeName: n1}}
    alerts: [{rule: mass-pod-removal, cause: ann}]

  - name: with no bodies, pods that the pod garbage collector did not mark had finished
    events:
      - {repeat: 30, user: &podgc "system:serviceaccount:kube-system:pod-garbage-collector", verb: delete, resource: pods, namespace: ci, name: job-$n}
      - {repeat: 10, user: *podgc, verb: patch, resource: pods/status, namespace: shop, name: web-$n}
      - {at: 50ms, repeat: 10, user: *podgc, verb: delete, resource: pods, namespace: shop, name: web-$n}
    alerts: [{rule: mass-pod-removal, namespace: shop, count: 10, severity: critical}]

  - name: a released volume follows its claim
    events:
      - {user: ann, verb: delete, resource: persistentvolumeclaims, namespace: db, name: data, response: {metadata: {name: data, uid: c1}}}
      - at: 3s
        user: system:serviceaccount:storage:provisioner
        verb: delete
        resource: persistentvolumes
        name: pvc-c1
        response: {metadata: {name: pvc-c1}, spec: {claimRef: {namespace: db, name: data, uid: c1}}, status: {phase: Released}}
    alerts:
      - {rule: protected-deleted, user: ann, incident: a}
      - {rule: protected-deleted, cause: ann, certainty: certain, incident: a}
      - {rule: volume-destroyed, cause: ann, severity: critical, incident: a}

  - name: a pod's ephemeral volume is not protected
    rules: [protected-deleted]
    events:
      - {user: *gc, verb: delete, resource: persistentvolumeclaims, namespace: ci, name: run-1-tmp, response: {metadata: {name: run-1-tmp, ownerReferences: [{kind: Pod, name: run-1}]}}}

  - name: a chart's many objects of one name do not push the workload out
    events:
      - {user: ann, verb: delete, resource: deployments, namespace: shop, name: web}
      - {at: 10ms, repeat: 6, every: 1ms, user: ann, verb: delete, resource: configmaps, namespace: shop, name: web}
      - {at: 1s, repeat: 10, user: *gc, verb: delete, resource: pods, namespace: shop, name: web-5d8f7c9b6d-bcdf$n}
    alerts: [{rule: mass-pod-removal, cause: ann}]

  - name: a program's cluster-wide objects, a network plug-in's and the collector's own siblings are no rivals
    rules: [mass-pod-removal]
    events:
      - {user: "system:serviceaccount:a:b", verb: delete, resource: identities.example.com, name: "7"}
      - {user: ann, verb: delete, resource: databases.example.com, namespace: shop, name: ledger}
      - {at: 10ms, user: *gc, verb: delete, resource: monitors.example.com, namespace: shop, name: ledger}
      - {at: 1s, repeat: 10, user: *gc, verb: delete, resource: pods, namespace: shop, name: pg-$n}
      - {at: 900ms, repeat: 10, user: cilium, verb: delete, resource: ciliumendpoints.cilium.io, namespace: shop, name: pg-$n}
    alerts: [{rule: mass-pod-removal, cause: ann, count: 10}]

  - name: a controller's tidying nearby does not excuse a cascade
    rules: [mass-pod-removal]
    events:
      - {user: "system:serviceaccount:kube-system:ttl-after-finished-controller", verb: delete, resource: jobs, namespace: shop, name: j, response: {metadata: {name: j, uid: j1}}}
      - {at: 1s, user: *gc, verb: delete, resource: workloads.example.com, namespace: shop, name: w, response: {metadata: {name: w, ownerReferences: [{kind: Job, name: j, uid: j1}]}}}
      - {at: 30s, repeat: 10, user: *gc, verb: delete, resource: pods, namespace: shop, name: db-$n}
    alerts: [{rule: mass-pod-removal, cause: nobody, severity: critical}]

  - name: a namespace's deletion outranks a guess, and its controllers' work adds up
    rules: [mass-pod-removal]
    events:
      - {user: bob, verb: delete, resource: issuers.example.com, name: staging}
      - {at: 5s, user: ann, verb: delete, resource: namespaces, name: shop}
      - {at: 6s, repeat: 8, user: *gc, verb: delete, resource: pods, namespace: shop, name: db-$n}
      - at: 10s
        user: system:serviceaccount:kube-system:namespace-controller
        verb: deletecollection
        resource: pods
        namespace: shop
        response: {items: [{metadata: {name: a}}, {metadata: {name: b}}]}
    alerts: [{rule: mass-pod-removal, cause: ann, count: 10}]

  - name: a standing taint is not a later writer's doing
    events:
      - user: &nodes system:serviceaccount:kube-system:node-controller
        verb: patch
        resource: nodes
        name: n1
        request: &both {spec: {taints: [{key: dedicated, effect: NoExecute}, {key: node.kubernetes.io/unreachable, effect: NoExecute}]}}
      - {at: 2m, user: bob, verb: patch, resource: nodes, name: n1, request: *both}
      - {at: 5m, repeat: 10, user: *nodes, verb: delete, resource: pods, namespace: shop, name: web-$n, response: {metadata: {name: web-$n}, spec: {nodeName: n1}}}
    alerts: [{rule: mass-pod-removal, summary: node n1 became unreachable, never: bob}]

  - name: with no bodies, a node's deletion does not answer for surplus pods
    events:
      - {user: *podgc, verb: patch, resource: pods/status, namespace: shop, name: web}
      - {user: autoscaler, verb: delete, resource: nodes, name: n1}
      - {at: 1m, repeat: 30, user: *podgc, verb: delete, resource: pods, namespace: ci, name: job-$n}

  - name: an ephemeral volume is quiet with no bodies, and so is the volume behind it
    events:
      - {user: ci, verb: delete, resource: pods, namespace: ci, name: run-1}
      - {at: 1s, user: *gc, verb: delete, resource: persistentvolumeclaims, namespace: ci, name: run-1-tmp}
      - at: 3s
        user: system:serviceaccount:storage:provisioner
        verb: delete
        resource: persistentvolumes
        name: pvc-c1
        response: {metadata: {name: pvc-c1}, spec: {claimRef: {namespace: ci, name: run-1-tmp}}, status: {phase: Released}}

  - name: a scale-down that takes a claim names who scaled
    events:
      - {user: ann, verb: patch, resource: statefulsets/scale, namespace: shop, name: db}
      - {at: 1s, user: "system:serviceaccount:kube-system:statefulset-controller", verb: delete, resource: pods, namespace: shop, name: db-2}
      - {at: 5s, user: *gc, verb: delete, resource: persistentvolumeclaims, namespace: shop, name: data-db-2}
    alerts: [{rule: protected-deleted, severity: warning, summary: after ann scaled statefulset db}]

  - name: five small workloads add up
    events:
      - {repeat: 5, user: ann, verb: delete, resource: deployments, namespace: shop, name: app$n}
      - {at: 1s, repeat: 5, user: *gc, verb: delete, resource: pods, namespace: shop, name: app$n-5d8f7c9b6d-bcdfg}
    alerts: [{rule: workloads-deleted, summary: ann deleted 5 running workloads in shop}]

  - name: four do not
    rules: [workloads-deleted]
    events:
      - {repeat: 4, user: ann, verb: delete, resource: deployments, namespace: shop, name: app$n}
      - {at: 1s, repeat: 4, user: *gc, verb: delete, resource: pods, namespace: shop, name: app$n-5d8f7c9b6d-bcdfg}
