tests:
  - name: one established claim is critical
    rules: [volume-destroyed]
    events:
      - {user: bob, verb: create, resource: secrets, namespace: other, name: key, code: 201}
      - {at: 1m, user: ann, verb: delete, resource: persistentvolumeclaims, namespace: db, name: data}
    alerts: [{rule: volume-destroyed, user: ann, severity: critical}]

  - name: a volume that is retained keeps its data
    rules: [volume-destroyed]
    events:
      - {user: ann, verb: delete, resource: persistentvolumes, name: disk, response: {metadata: {name: disk}, spec: {persistentVolumeReclaimPolicy: Retain}}}

  - name: a workload behind a load balancer is deleted
    rules: [served-workload-deleted]
    events:
      - &balancer
        user: bob
        verb: create
        resource: services
        namespace: shop
        name: web
        code: 201
        request: {metadata: {name: web}, spec: {type: LoadBalancer, selector: {app: web}}}
      - {at: 1m, user: ann, verb: delete, resource: deployments, namespace: shop, name: web}
    alerts: [{rule: served-workload-deleted, user: ann}]

  - name: a workload that nothing leads to is deleted
    rules: [served-workload-deleted]
    events:
      - *balancer
      - {at: 1m, user: ann, verb: delete, resource: deployments, namespace: shop, name: worker}

  - name: three nodes go with their pods
    rules: [nodes-deleted]
    events:
      - &nodes {repeat: 3, every: 1s, user: ann, verb: delete, resource: nodes, name: node-$n}
      - &left
        at: 50s
        repeat: 3
        user: system:serviceaccount:kube-system:pod-garbage-collector
        verb: delete
        resource: pods
        namespace: shop
        name: web-$n
        response: {metadata: {name: web-$n}, spec: {nodeName: node-$n}, status: {phase: Running}}
    alerts: [{rule: nodes-deleted, user: ann, severity: critical}]

  - name: three drained nodes go with only a DaemonSet's pods
    rules: [nodes-deleted]
    events:
      - *nodes
      - <<: *left
        response: {metadata: {name: web-$n, ownerReferences: [{kind: DaemonSet, name: web}]}, spec: {nodeName: node-$n}, status: {phase: Running}}

  - name: a definition goes with its objects
    rules: [definition-emptied]
    events:
      - {repeat: 2, user: bob, verb: create, resource: widgets.example.com, namespace: shop, name: w-$n, code: 201}
      - &definition {at: 1m, user: ann, verb: delete, resource: customresourcedefinitions, name: widgets.example.com}
    alerts: [{rule: definition-emptied, user: ann, severity: critical}]

  - name: a definition of which no object is known goes
    rules: [definition-emptied]
    events: [*definition]
