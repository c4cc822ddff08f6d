rules:
  - name: pod-exec
    description: Someone runs a command in a container, or attaches to one.
    match:
      # A request that the apiserver allowed and the kubelet failed was still an attempt.
      - {resources: [pods/exec, pods/attach], outcomes: [done, failed]}
    when: [event.code != 404]
    fields:
      container: event.query.?container.orValue([])
      # Only the program: its arguments are where passwords get typed.
      program: "event.query.?command.orValue([''])[0].split(' ')[0]"
    key: &user-and-object [event.user, event.resource, event.namespace, event.name, event.subresource]
    summary: "{{ alert.who }} {{ event.subresource == 'exec' ? 'ran a command in' : 'attached to' }} pod {{ event.namespace }}/{{ event.name }}"
    details:
      container: "{{ fields.container }}"
      program: "{{ fields.program }}"
    next:
      - &describe
        when: event.name != '' && event.namespace != '' && event.verb != 'delete'
        text: Look at it, and ask its author whether this was meant
        command: kubectl describe {{ event.resource }} {{ event.name }} -n {{ event.namespace }}
      - &permissions
        when: party.controller == '' && party.user != ''
        text: See what this user may do, and take away what it should not
        command: "kubectl auth can-i --list {{ party.asFlags }} -n {{ event.namespace != '' ? event.namespace : 'default' }}"

  - name: pod-port-forward
    description: Someone forwards a port to a pod, past Services and network policies.
    match: [{resources: [pods/portforward], outcomes: [done, failed]}]
    when: [event.code != 404]
    key: *user-and-object
    summary: "{{ alert.who }} forwarded a port to pod {{ event.namespace }}/{{ event.name }}"
    next: [*describe, *permissions]

  - name: ephemeral-container
    description: Someone adds a debug container to a running pod.
    match: [{verbs: [update, patch], resources: [pods/ephemeralcontainers]}]
    key: *user-and-object
    summary: "{{ alert.who }} added an ephemeral container to pod {{ event.namespace }}/{{ event.name }}"
    next: [*describe, *permissions]

  - name: privileged-pod
    description: A pod or a workload gets a privileged container.
    match: &workloads
      - {verbs: [create], resources: [pods]}
      - verbs: [create, update, patch]
        resources: [pods/ephemeralcontainers, deployments, statefulsets, daemonsets, replicasets, replicationcontrollers, jobs, cronjobs]
    when:
      # Whoever wrote the workload is told of, not the controller that makes its pods, nor a kubelet's static ones.
      - &not-kubernetes event.controller == '' && !event.user.startsWith('system:node:')
      - containers.exists(c, c.?securityContext.privileged.orValue(false) == true)
    fields:
      containers: containers.filter(c, c.?securityContext.privileged.orValue(false) == true).map(c, c.?name.orValue(''))
      # Pods that one program makes with generateName are one alert, which names the latest.
      family: &family "event.name != '' ? event.name : written.?metadata.generateName.orValue('')"
    key: &user-and-family [event.user, event.resource, event.namespace, fields.family, event.subresource]
    # Network and storage add-ons need the host.
    severity: &unless-node-agent "event.resource == 'daemonsets' && event.namespace == 'kube-system' ? 'info' : 'warning'"
    summary: "{{ alert.who }} gave {{ event.resource }}/{{ event.name }}{{ alert.where }} a privileged container"
    details:
      containers: "{{ fields.containers }}"
    next: [*describe, *permissions]

  - name: host-namespace-pod
    description: A pod or a workload shares the node's network, processes or IPC.
    match: *workloads
    when:
      - *not-kubernetes
      - "['hostNetwork', 'hostPID', 'hostIPC'].exists(name, podSpec[?name].orValue(false) == true)"
    fields:
      shares: "['hostNetwork', 'hostPID', 'hostIPC'].filter(name, podSpec[?name].orValue(false) == true)"
      family: *family
    key: *user-and-family
    severity: *unless-node-agent
    summary: "{{ alert.who }} gave {{ event.resource }}/{{ event.name }}{{ alert.where }} {{ fields.shares }}"
    next: [*describe, *permissions]

  - name: sensitive-host-path
    description: A pod or a workload mounts a part of the node that gives control of it.
    match: *workloads
    when:
      - *not-kubernetes
      - >-
        has(podSpec.volumes) && podSpec.volumes != null && podSpec.volumes.exists(v,
        cel.bind(path, v.?hostPath.path.orValue(''), path != '' && !path.matches('^/etc/(localtime|timezone|os-release|machine-id|ssl/certs)/?$') &&
        path.matches('^[/.]*(var(/+lib)?|(var/+)?run|(etc|proc|sys|dev|root|home|boot|var/+lib/+(kubelet|etcd|docker|containerd|rancher)|(var/+)?run/+(containerd|crio|k3s|systemd))(/.*)?|.*[.]sock)?[/.]*$')))
    fields:
      paths: podSpec.volumes.map(v, v.?hostPath.path.orValue('')).filter(path, path != '')
      family: *family
    key: *user-and-family
    severity: *unless-node-agent
    summary: "{{ alert.who }} gave {{ event.resource }}/{{ event.name }}{{ alert.where }} the node's {{ fields.paths }}"
    next: [*describe, *permissions]

  - name: cluster-admin-binding
    description: Someone is bound to the cluster-admin role.
    match: [{verbs: [create, update, patch], resources: [clusterrolebindings, rolebindings]}]
    when:
      - *not-kubernetes
      # A patch that adds a subject does not name the role; the reply does.
      - has(written.subjects) && written.subjects != null
      - "[written, response].exists(b, b.?roleRef.name.orValue('') == 'cluster-admin' && b.roleRef.?kind.orValue('') == 'ClusterRole')"
      - "!written.subjects.all(s, s.kind == 'Group' && s.name == 'kubeadm:cluster-admins')"
    fields:
      subjects: written.subjects.map(s, s.kind + ' ' + s.name)
    key: *user-and-object
    severity: "event.resource == 'clusterrolebindings' ? 'critical' : 'warning'"
    summary: "{{ alert.who }} made {{ fields.subjects }} cluster-admin{{ alert.where }}, by binding {{ event.name }}"
    next:
      - &describe-cluster-wide
        when: event.name != '' && event.namespace == '' && event.verb != 'delete'
        text: Look at it, and ask its author whether this was meant
        command: kubectl describe {{ event.resource }} {{ event.name }}
      - *describe

  - name: wildcard-role
    description: A role allows every verb or every resource.
    match: &roles [{verbs: [create, update, patch], resources: [clusterroles, roles]}]
    when:
      - *not-kubernetes
      - &has-rules has(written.rules) && written.rules != null
      - written.rules.exists(r, '*' in r.?verbs.orValue([]) || '*' in r.?resources.orValue([]))
    key: *user-and-object
    summary: "{{ alert.who }} wrote {{ event.resource }}/{{ event.name }}{{ alert.where }} with a wildcard"
    next: [*describe-cluster-wide, *describe]

  - name: exec-role
    description: A role allows exec or attach.
    match: *roles
    when:
      - *not-kubernetes
      - *has-rules
      - written.rules.exists(r, r.?resources.orValue([]).exists(name, name in ['pods/exec', 'pods/attach', '*/exec', '*/attach']))
    key: *user-and-object
    summary: "{{ alert.who }} wrote {{ event.resource }}/{{ event.name }}{{ alert.where }}, which allows exec"
    next: [*describe-cluster-wide, *describe]

  - name: system-role-changed
    description: One of Kubernetes' own roles or bindings is changed or deleted.
    match: [{verbs: [update, patch, delete], resources: [clusterroles, clusterrolebindings, roles, rolebindings]}]
    when:
      - *not-kubernetes
      - event.name.startsWith('system:') || event.namespace == '' && event.name in ['cluster-admin', 'admin', 'edit', 'view']
    key: *user-and-object
    summary: "{{ alert.who }} {{ event.verb == 'delete' ? 'deleted' : 'changed' }} {{ event.resource }}/{{ event.name }}{{ alert.where }}"
    next: [*describe-cluster-wide, *describe, *permissions]

  - name: anonymous-allowed
    description: A request with no credentials is allowed.
    match: [{users: ["system:anonymous"]}]
    when:
      - "event.resource != '' || !event.path.matches('^/(healthz|livez|readyz|version|[.]well-known|openid)(/.*)?$')"
      # kubeadm's joining nodes read this one.
      - "!(event.verb == 'get' && event.resource == 'configmaps' && event.namespace == 'kube-public' && event.name == 'cluster-info')"
    fields:
      path: event.path
    severity: "event.resource == '' ? 'warning' : 'critical'"
    key: ["event.resource == '' ? 'paths' : 'resources'"]
    summary: "{{ count(alert.count, 'requests') }} with no credentials got through, the latest from {{ event.sourceIP }}: {{ event.verb }} {{ fields.path }}"
    next:
      - text: Find the binding to system:anonymous or system:unauthenticated that allows it
        command: kubectl get clusterrolebindings,rolebindings -A -o wide | grep -E 'system:(anonymous|unauthenticated)'

  - name: configmap-credentials
    description: A ConfigMap is written with what looks like a credential.
    match: [{verbs: [create, update, patch], resources: [configmaps]}]
    when:
      - *not-kubernetes
      - has(written.data) && written.data != null
      # Each key is read as a line "key=value", so one pattern finds a credential both as a key of the
      # ConfigMap and inside a file that it holds. A setting such as "usePassword: false" is none, nor
      # is a path or a placeholder such as ${PASSWORD}.
      - >-
        cel.bind(text, written.data.map(k, type(written.data[k]) == string, k + '=' + written.data[k]).join('\n'),
        text.matches(r'PRIVATE KEY-----|AKIA[0-9A-Z]{16}|://[^/:@\s]+:[^$<{@\s/]+@') ||
        text.lowerAscii().replace('true', '').replace('false', '').replace('null', '').matches(
        r"""(passw(or)?d|passphrase|(secret|private|api|access)[-_.]?key([-_.]?id)?|(client|jwt)[-_.]?secret|(auth|api|access)[-_.]?token)["']?[ \t]*[=:][ \t]*["']?[^\s"'$<{%*/][^\s"']{3}"""))
    fields:
      # Names only. A value never leaves the match step.
      keys: written.data.map(k, k).sort()
    key: *user-and-object
    summary: "{{ alert.who }} put what looks like a credential in configmap {{ event.namespace }}/{{ event.name }}"
    details:
      itsKeys: "{{ fields.keys }}"
    next:
      - text: Move the value to a Secret and change it. Anyone who can read this ConfigMap or the audit log has seen it

  - name: nodeport-service
    description: A Service opens a port on every node.
    match: [{verbs: [create, update, patch], resources: [services]}]
    when:
      - *not-kubernetes
      - written.?spec.type.orValue('') == 'NodePort'
      - &not-acme "!('acme.cert-manager.io/http01-solver' in written.?metadata.labels.orValue({}))"
    key: *user-and-object
    summary: "{{ alert.who }} opened service {{ event.namespace }}/{{ event.name }} on every node"
    next: [*describe]

  - name: ingress-without-tls
    description: An Ingress has no TLS section.
    match: [{verbs: [create, update], resources: [ingresses]}]
    when:
      - *not-kubernetes
      - has(written.spec) && size(written.spec.?tls.orValue([])) == 0
      - *not-acme
    key: *user-and-object
    summary: "{{ alert.who }} wrote ingress {{ event.namespace }}/{{ event.name }} without TLS"
    next: [*describe]

  - name: kube-system-created
    description: A pod or a service account is made in kube-system or kube-public by anyone but Kubernetes.
    match: [{verbs: [create], resources: [pods, serviceaccounts]}]
    when:
      - event.namespace in ['kube-system', 'kube-public']
      - *not-kubernetes
      - "!(event.namespace == 'kube-system' && event.resource == 'serviceaccounts' && event.name in ['coredns', 'kube-proxy'])"
    key: *user-and-object
    summary: "{{ alert.who }} made {{ event.resource }}/{{ event.name }} in {{ event.namespace }}"
    next: [*describe, *permissions]

  - name: admission-webhook-removed
    description: An admission webhook or policy is deleted, and no longer guards anything.
    source: deletions
    match:
      - resources:
          - validatingwebhookconfigurations
          - mutatingwebhookconfigurations
          - validatingadmissionpolicies
          - validatingadmissionpolicybindings
    when: [event.outcome != 'denied', "!object.terminating"]
    key: [event.user, cause.key]
    summary: "{{ alert.who }} deleted {{ alert.what }}{{ cause.known ? ' after ' + cause.text : '' }}"
    next:
      - text: See what still guards the cluster
        command: kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations
      - *permissions

  - name: events-deleted
    description: Someone deletes Events, which expire by themselves and are deleted to hide tracks.
    source: deletions
    match: [{resources: [events, events.events.k8s.io]}]
    when: [event.controller == '', event.outcome != 'denied']
    summary: "{{ alert.who }} deleted {{ alert.what }}{{ alert.where }}"
    next:
      - text: See what else was deleted there
        command: >-
          kubewitness who -n {{ alert.namespace }} --cluster {{ alert.cluster }}
          --since {{ alert.startsAt - duration('2h') }} --until {{ alert.startsAt + duration('1h') }}
      - *permissions

  - name: secrets-read
    description: One user reads many Secrets, or a person lists all of them.
    match: [{verbs: [get, list], resources: [secrets]}]
    when:
      - *not-kubernetes
      # Helm finds its releases with a selector.
      - event.verb == 'get' || event.selector == ''
    window:
      thresholds: [{count: 20, within: 5m}]
      distinct: event.namespace + '/' + event.name
      # An operator's informer does this at every start.
      atOnce: event.verb == 'list' && event.namespace == '' && !event.user.startsWith('system:serviceaccount:') && !event.provider
    summary: "{{ alert.who }} {{ alert.atOnce ? 'listed every Secret in the cluster' : 'read ' + count(alert.count, 'secrets') + alert.where }}"
    next:
      - text: If this was not meant, change those credentials
      - *permissions

  - name: forbidden-burst
    description: One user is refused many times, as when someone tries out a stolen token.
    match: [{outcomes: [denied]}]
    when:
      - event.code == 403
      - *not-kubernetes
      # Health checks are refused until RBAC is set up, and a quota refuses with 403 too.
      - event.resource != ''
      - event.annotations[?'authorization.k8s.io/decision'].orValue('forbid') == 'forbid'
    window:
      thresholds: [{count: 20, within: 1m}]
    summary: "{{ alert.who }} was refused {{ count(alert.count, 'times') }}{{ alert.where }}"
    details:
      latest: "{{ event.verb }} {{ event.resource }}"
    next:
      - text: Find out whether it is a program that lacks a role, or someone trying doors
      - *permissions
