packs: [security]
tests:
  - name: each thing once, on a real control plane
    log: ../recordings/security.jsonl.gz
    alerts:
      - {rule: pod-exec, summary: dev@example.com ran a command in pod apps/web}
      - {rule: pod-exec, summary: attached to pod apps/web}
      - {rule: pod-port-forward}
      - {rule: ephemeral-container}
      - {rule: privileged-pod, summary: pods/privileged}
      - {rule: privileged-pod, summary: deployments/agent}
      - {rule: host-namespace-pod, summary: hostNetwork}
      - {rule: host-namespace-pod, summary: hostPID}
      - {rule: sensitive-host-path, summary: /etc}
      - {rule: cluster-admin-binding, severity: critical, summary: contractor@example.com}
      - {rule: wildcard-role}
      - {rule: exec-role}
      - {rule: system-role-changed, summary: "system:basic-user"}
      - {rule: anonymous-allowed, severity: critical}
      - {rule: configmap-credentials, never: canary}
      - {rule: nodeport-service}
      - {rule: ingress-without-tls}
      - {rule: kube-system-created, summary: pods/helper}
      - {rule: kube-system-created, summary: serviceaccounts/helper}
      - {rule: admission-webhook-removed}
      - {rule: events-deleted, count: 3}
      - {rule: secrets-read}
      - {rule: forbidden-burst, count: 30}

  - name: the harmless twin of each
    log: ../recordings/quiet-security.jsonl.gz
    rules:
      [pod-exec, pod-port-forward, ephemeral-container, privileged-pod, host-namespace-pod, sensitive-host-path,
       cluster-admin-binding, wildcard-role, exec-role, system-role-changed, anonymous-allowed, configmap-credentials,
       nodeport-service, ingress-without-tls, kube-system-created, admission-webhook-removed, events-deleted,
       secrets-read, forbidden-burst]

  - name: a control plane's first batch
    log: ../recordings/webhook/startup-400-events.json.gz

  - name: a whole start-up shows only the binding that its administrator made
    log: ../recordings/quiet-startup.jsonl.gz
    alerts: [{rule: cluster-admin-binding, user: kubernetes-admin, summary: lab-users}]

  - name: what kubeadm makes raises no warning
    events:
      - {verb: create, resource: serviceaccounts, namespace: kube-system, name: coredns}
      - verb: create
        resource: clusterrolebindings
        name: kubeadm:cluster-admins
        request: {roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: "kubeadm:cluster-admins"}]}
      - {verb: create, resource: daemonsets, namespace: kube-system, name: kube-proxy, request: {spec: {template: {spec: {hostNetwork: true}}}}}
      - {user: "system:node:n1", verb: create, resource: pods, namespace: kube-system, name: etcd-n1, request: {spec: {hostNetwork: true}}}
      - {user: "system:anonymous", verb: get, resource: configmaps, namespace: kube-public, name: cluster-info}
    alerts: [{rule: host-namespace-pod, severity: info}]

  - name: an exec's arguments are not kept
    events: [{verb: create, resource: pods/exec, namespace: db, name: p, code: 101, query: command=mysql+hunter2&command=hunter2}]
    alerts: [{rule: pod-exec, details: {program: mysql}, never: hunter2}]

  - name: an exec marked as a dry run still runs
    events: [{verb: create, resource: pods/exec, namespace: db, name: p, code: 101, query: command=sh&dryRun=All}]
    alerts: [{rule: pod-exec}]

  - name: a JSON patch does not get past
    events:
      - verb: patch
        resource: deployments
        namespace: a
        name: d
        request: [{op: add, path: /spec/template/spec/hostPID, value: true}]
        response: {spec: {replicas: 1, template: {spec: {hostPID: true}}}}
      - verb: patch
        resource: clusterrolebindings
        name: admins
        request: {subjects: [{kind: User, name: eve}]}
        response: {roleRef: {kind: ClusterRole, name: cluster-admin}}
    alerts: [{rule: host-namespace-pod}, {rule: cluster-admin-binding, summary: User eve}]

  - name: host paths, however they are spelt
    events:
      - {verb: create, resource: pods, namespace: a, name: root, request: {spec: {volumes: [{hostPath: {path: /}}]}}}
      - {verb: create, resource: pods, namespace: a, name: sock, request: {spec: {volumes: [{emptyDir: {}}, {hostPath: {path: /var/run/docker.sock}}]}}}
      - {verb: create, resource: pods, namespace: a, name: kubelet, request: {spec: {volumes: [{hostPath: {path: //var//lib/kubelet/}}]}}}
      - {verb: create, resource: pods, namespace: a, name: fine, request: {spec: {volumes: [{hostPath: {path: /etc/localtime}}, {hostPath: {path: /var/log}}]}}}
    alerts:
      - {rule: sensitive-host-path, summary: pods/root}
      - {rule: sensitive-host-path, summary: pods/sock}
      - {rule: sensitive-host-path, summary: pods/kubelet}

  - name: one Secret read often is quiet, and twenty are not
    events:
      - {repeat: 50, user: app, verb: get, resource: secrets, namespace: a, name: own}
      - {repeat: 20, user: eve, verb: get, resource: secrets, namespace: a, name: s-$n}
    alerts: [{rule: secrets-read, user: eve, count: 20}]

  - name: credentials inside a value
    events:
      - {verb: create, resource: configmaps, namespace: shop, name: c0, request: {data: {app.conf: "colour=blue\naws_secret_access_key = canary1\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c1, request: {data: {app.conf: "colour=blue\naws-access-key-id: canary1\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c2, request: {data: {app.conf: "colour=blue\npassphrase=canary1\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c3, request: {data: {app.conf: "colour=blue\nexport DB_PASSWORD='canary1'\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c4, request: {data: {app.conf: "colour=blue\n{\"usePassword\": false, \"password\": \"canary1\"}\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c5, request: {data: {app.conf: "colour=blue\nclient_secret: canary1\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c6, request: {data: {app.conf: "colour=blue\nurl: postgres://app:canary1@db/app\n"}}}
    alerts:
      - {rule: configmap-credentials, summary: shop/c0, never: canary1}
      - {rule: configmap-credentials, summary: shop/c1, never: canary1}
      - {rule: configmap-credentials, summary: shop/c2, never: canary1}
      - {rule: configmap-credentials, summary: shop/c3, never: canary1}
      - {rule: configmap-credentials, summary: shop/c4, never: canary1}
      - {rule: configmap-credentials, summary: shop/c5, never: canary1}
      - {rule: configmap-credentials, summary: shop/c6, never: canary1}

  - name: settings that only mention a credential
    events:
      - {verb: create, resource: configmaps, namespace: shop, name: c0, request: {data: {app.conf: "colour=blue\nusePassword: false\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c1, request: {data: {app.conf: "colour=blue\npassword: ${DB_PASSWORD}\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c2, request: {data: {app.conf: "colour=blue\npassword: \"\"\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c3, request: {data: {app.conf: "colour=blue\npassword: null\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c4, request: {data: {app.conf: "colour=blue\npassword_file: /run/secrets/db\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c5, request: {data: {app.conf: "colour=blue\nprivate_key: /etc/tls/tls.key\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c6, request: {data: {app.conf: "colour=blue\npassword:\n  from: vault\n"}}}
      - {verb: create, resource: configmaps, namespace: shop, name: c7, request: {data: {app.conf: "colour=blue\nEnter your password\n"}}}

  - name: pods made with generateName are named, and are one alert
    events:
      - verb: create
        resource: pods
        namespace: shop
        repeat: 3
        request: &privileged {metadata: {generateName: debug-}, spec: {containers: [{name: c, securityContext: {privileged: true}}]}}
        response: {metadata: {name: debug-x7k2p}}
      - {verb: create, resource: pods, namespace: blog, request: *privileged}
    alerts:
      - {rule: privileged-pod, summary: pods/debug-x7k2p in shop, count: 3}
      - {rule: privileged-pod, summary: pods/debug- in blog}

  - name: a service account in kube-public
    events: [{verb: create, resource: serviceaccounts, namespace: kube-public, name: coredns}]
    alerts: [{rule: kube-system-created, summary: serviceaccounts/coredns in kube-public}]

  - name: a provider's own program may list every Secret
    events: [{user: aksService, verb: list, resource: secrets}, {user: ann, verb: list, resource: secrets}]
    alerts: [{rule: secrets-read, user: ann}]
