tests:
  - name: a new selector takes a Service's endpoints
    rules: &all [service-down, rollout-failed, pods-refused, nodes-cordoned, nodes-shut-out]
    wait: 15m
    events:
      - &serving
        user: system:serviceaccount:kube-system:endpointslice-controller
        verb: update
        resource: endpointslices
        namespace: shop
        name: web-x7k2p
        request:
          metadata: &slice {name: web-x7k2p, labels: {kubernetes.io/service-name: web}}
          endpoints: [{conditions: {ready: true}, targetRef: {name: web-7d9c8b6f5d-bbbbb}}]
      - &selector {at: 1m, user: ann, verb: patch, resource: services, namespace: shop, name: web, request: {spec: {selector: {app: wbe}}}}
      - &empty {<<: *serving, at: 61s, request: {metadata: *slice}}
    alerts: [{rule: service-down, party: ann}]

  - name: the selector is mended within two minutes
    rules: *all
    wait: 15m
    events: [*serving, *selector, *empty, {<<: *serving, at: 170s}]

  - name: the pods crash by themselves, just after someone labelled the Service
    rules: *all
    wait: 15m
    events: [*serving, {<<: *selector, request: {metadata: {labels: {team: a}}}}, &unready {<<: *empty, request: {metadata: *slice, endpoints: [{conditions: {ready: false}}]}}]

  - name: the pods crash by themselves, just after an apply that repeats the selector
    rules: *all
    wait: 15m
    events:
      - &applied {<<: *selector, at: 0s, request: &service {kind: Service, spec: {selector: {app: web}}}, response: *service}
      - *serving
      - {<<: *applied, at: 1m}
      - *unready

  - name: the pods crash by themselves, just after kubectl apply has changed a label
    rules: *all
    wait: 15m
    events:
      - *serving
      - {<<: *selector, request: {metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"selector":{"app":"web"}}}'}}}}
      - *unready

  - name: a Service that never had endpoints gets another selector
    rules: *all
    wait: 15m
    events: [{<<: *empty, at: 0s, verb: create, code: 201}, *selector, *empty]

  - name: someone breaks a Service that they have just made
    rules: *all
    wait: 15m
    events: [{<<: *applied, code: 201}, {<<: *serving, at: 1s}, *selector, *empty]

  - name: the Service is deleted too
    rules: *all
    wait: 15m
    events: [*serving, *selector, *empty, {at: 150s, user: ann, verb: delete, resource: services, namespace: shop, name: web}]

  - name: one slice of a large Service is not ready
    rules: *all
    wait: 15m
    events:
      - *serving
      - {<<: *serving, name: web-bbbbb, request: {metadata: {<<: *slice, name: web-bbbbb}, endpoints: [{conditions: {ready: true}}]}}
      - *selector
      - *unready

  - name: a log that has only the older Endpoints
    rules: *all
    wait: 15m
    events:
      - *selector
      - {at: 61s, user: system:serviceaccount:kube-system:endpoint-controller, verb: update, resource: endpoints, namespace: shop, name: web, request: {metadata: {name: web}}}
    alerts: [{rule: service-down, party: ann}]

  - name: a person scales the workload to zero
    rules: *all
    wait: 15m
    events:
      - *serving
      - &toZero {at: 1m, user: ann, verb: patch, resource: deployments/scale, namespace: shop, name: web, request: {spec: {replicas: 0}}}
      - &scaledAway {at: 60.5s, user: system:serviceaccount:kube-system:replicaset-controller, verb: delete, resource: pods, namespace: shop, name: web-7d9c8b6f5d-bbbbb}
      - *empty
    alerts: [{rule: service-down, party: ann}]

  - name: a scaler takes the workload to zero
    rules: *all
    wait: 15m
    events: [*serving, {<<: *toZero, user: system:serviceaccount:keda:keda-operator}, *scaledAway, *empty]

  - name: someone restarts the last pod, and the new one crashes
    rules: *all
    wait: 15m
    events: [*serving, &restart {<<: *scaledAway, user: bob}, *empty]

  - name: a rollout leaves no pod ready
    rules: *all
    wait: 15m
    events:
      - &image
        user: ann
        verb: patch
        resource: statefulsets
        namespace: shop
        name: db
        request: {spec: {template: {}}}
        response: {metadata: {generation: 2}, spec: {replicas: 1, template: {}}, status: {observedGeneration: 1, readyReplicas: 1}}
      - &noneReady
        at: 2s
        user: system:serviceaccount:kube-system:statefulset-controller
        verb: update
        resource: statefulsets/status
        namespace: shop
        name: db
        request: {spec: {replicas: 1}, status: {replicas: 1}}
    alerts: [{rule: rollout-failed, party: ann}]

  - name: a rollout takes nine minutes
    rules: *all
    wait: 15m
    events: [*image, *noneReady, {<<: *noneReady, at: 9m, request: {spec: {replicas: 1}, status: {readyReplicas: 1}}}]

  - name: after a healthy rollout, someone else removes the last pod
    rules: *all
    wait: 15m
    events:
      - {<<: *image, resource: deployments, name: web}
      - &webReady {<<: *noneReady, at: 20s, resource: deployments/status, name: web, request: {spec: {replicas: 1}, status: {readyReplicas: 1}}}
      - {<<: *serving, at: 20s}
      - *restart
      - *empty
      - {<<: *webReady, at: 61s, request: {spec: {replicas: 1}}}

  - name: a workload crashes long after its rollout
    rules: *all
    wait: 15m
    events: [*image, {<<: *noneReady, at: 8m}]

  - name: a quota is lowered, and refuses a workload's pods
    rules: *all
    wait: 5m
    events:
      - &quota {user: ann, verb: patch, resource: resourcequotas, namespace: shop, name: compute, request: {spec: {hard: {pods: "1"}}}}
      - &overQuota
        at: 1m
        repeat: 4
        every: 30s
        user: system:serviceaccount:kube-system:replicaset-controller
        verb: create
        resource: pods
        namespace: shop
        code: 403
        message: 'pods "web-7d9c8b6f5d-ccccc" is forbidden: exceeded quota: compute, requested: pods=1'
    alerts: [{rule: pods-refused, party: ann, severity: warning}]

  - name: a quota that nobody has touched is full
    rules: *all
    wait: 5m
    events: [*overQuota]

  - name: a quota is raised, lets a pod in, and is then full
    rules: *all
    wait: 5m
    events: [*quota, &admitted {<<: *overQuota, at: 10s, repeat: 1, code: 201, message: ""}, *overQuota]

  - name: a quota makes Jobs queue
    rules: *all
    wait: 5m
    events: [*quota, {<<: *overQuota, user: system:serviceaccount:kube-system:job-controller}]

  - name: a webhook's Service is deleted hours before someone restarts a pod
    rules: *all
    wait: 5m
    events:
      - *serving
      - &uninstall {user: ann, verb: delete, resource: services, namespace: policy, name: judge}
      - {<<: *restart, at: 3h}
      - {<<: *empty, at: 3h1s}
      - &failing
        <<: *overQuota
        at: 3h1s
        code: 500
        message: 'Internal error occurred: failed calling webhook "judge.example.com": failed to call webhook: Post "https://judge.policy.svc:443/validate": service "judge" not found'
    alerts: [{rule: pods-refused, party: ann, severity: critical}, {rule: service-down, party: ann}]

  - name: a webhook's server crashes, while a program renews its certificate and someone rolls a workload
    rules: *all
    wait: 15m
    events:
      - *serving
      - &renewal
        user: system:serviceaccount:cert-manager:cainjector
        verb: update
        resource: validatingwebhookconfigurations
        name: judge
        request: {webhooks: [{name: judge.example.com, clientConfig: {caBundle: old}}]}
      - {<<: *renewal, at: 59s, request: {webhooks: [{name: judge.example.com, clientConfig: {caBundle: new}}]}}
      - {<<: *image, at: 1m, resource: deployments, name: web}
      - *scaledAway
      - *empty
      - {<<: *failing, at: 61s}

  - name: a new webhook denies one workload, while Jobs run and another's rollout fails
    rules: *all
    wait: 5m
    events:
      - *serving
      - {<<: *renewal, user: carol, verb: create, code: 201}
      - {<<: *overQuota, at: 1s, repeat: 10, message: 'admission webhook "judge.example.com" denied the request'}
      - {<<: *admitted, at: 20s, repeat: 5, every: 1m, user: system:serviceaccount:kube-system:job-controller}
      - {<<: *image, at: 1m, resource: deployments, name: web}
      - *scaledAway
      - *empty
    alerts: [{rule: pods-refused, party: carol, status: firing}, {rule: service-down, party: ann}]

  - name: a webhook fails for a few seconds while it is installed again
    rules: *all
    wait: 5m
    events: [*uninstall, {<<: *failing, at: 1s, every: 1s}]

  - name: most nodes are cordoned
    rules: *all
    wait: 5m
    events:
      - &reports {repeat: 5, user: "system:node:n$n", verb: patch, resource: nodes/status, name: n$n}
      - &cordons {at: 10m, repeat: 3, user: ann, verb: patch, resource: nodes, name: n$n, request: {spec: {unschedulable: true}}}
    alerts: [{rule: nodes-cordoned, party: ann, severity: warning}]

  - name: half of the nodes are cordoned
    rules: *all
    wait: 5m
    events: [{<<: *reports, repeat: 6}, *cordons]

  - name: the only nodes that the log has shown so far are cordoned
    rules: *all
    wait: 5m
    events: [*cordons]

  - name: a pod is made after such cordons, under a policy that would not show it being scheduled
    rules: *all
    wait: 5m
    events: [*cordons, {at: 11m, user: system:serviceaccount:kube-system:replicaset-controller, verb: create, resource: pods, namespace: shop, code: 201}]

  - name: an upgrade adds a node, and cordons the old ones
    rules: *all
    wait: 5m
    events: [{<<: *reports, repeat: 3}, {at: 8m, user: "system:node:new", verb: create, resource: nodes, name: new, code: 201}, *cordons]

  - name: kubelets are turned away after a change to aws-auth
    rules: *all
    wait: 5m
    events:
      - &awsAuth {user: ann, verb: update, resource: configmaps, namespace: kube-system, name: aws-auth}
      - &turnedAway {at: 10m, repeat: 9, every: 10s, verb: update, resource: leases, namespace: kube-node-lease, name: n1, code: 401}
    alerts: [{rule: nodes-shut-out, party: ann}]

  - name: one node was turned away long before the change to aws-auth
    rules: *all
    wait: 5m
    events: [{<<: *turnedAway, at: 0s, repeat: 1, name: old}, {<<: *awsAuth, at: 5m}, *turnedAway]
    alerts: [{rule: nodes-shut-out, party: ann, summary: 1 node}]

  - name: a group of nodes is drained, and then taken out of aws-auth
    rules: *all
    wait: 5m
    events: [{<<: *cordons, at: 0s, repeat: 2}, {<<: *awsAuth, at: 1m}, *turnedAway]

  - name: kubelets are turned away with no change to aws-auth
    rules: *all
    wait: 5m
    events: [*turnedAway]
