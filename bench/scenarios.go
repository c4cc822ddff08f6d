package main

import (
	"crypto/rand"
	"fmt"
	"time"
)

// generated is an audit event of a scenario. No cluster produced it.
type generated struct {
	at                                            time.Time
	user, verb                                    string
	group, resource, subresource, namespace, name string
	// request and response are bodies, as JSON.
	request, response string
}

func (g *generated) encode() []byte {
	uri, level, bodies, code := "/api/v1", "Metadata", "", 200
	if g.group != "" {
		uri = "/apis/" + g.group + "/v1"
	}
	if g.namespace != "" && g.resource != "namespaces" {
		uri += "/namespaces/" + g.namespace
	}
	uri += "/" + g.resource
	if g.verb != "create" || g.subresource != "" {
		uri += "/" + g.name
	}
	if g.subresource != "" {
		uri += "/" + g.subresource
	}
	if g.verb == "create" {
		code = 201
	}
	if g.request != "" {
		level, bodies = "Request", `"requestObject":`+g.request+","
	}
	if g.response != "" {
		level, bodies = "RequestResponse", bodies+`"responseObject":`+g.response+","
	}
	at := g.at.UTC().Format("2006-01-02T15:04:05.000000Z")
	return fmt.Appendf(nil, `{"level":%q,"auditID":%q,"stage":"ResponseComplete","requestURI":%q,"verb":%q,"user":{"username":%q},`+
		`"sourceIPs":["10.0.0.7"],"userAgent":"bench/v1","objectRef":{"resource":%q,"namespace":%q,"name":%q,"apiGroup":%q,"apiVersion":"v1","subresource":%q},`+
		`"responseStatus":{"code":%d},%s"requestReceivedTimestamp":%q,"stageTimestamp":%q}`,
		level, rand.Text(), uri, g.verb, g.user, g.resource, g.namespace, g.name, g.group, g.subresource, code, bodies, at, at)
}

// moment gives the time of the i-th of n things that are spread evenly over a span, which ends shortly before now.
func moment(now time.Time, span time.Duration, i, n int) time.Time {
	return now.Add(-2*time.Minute - span + span/time.Duration(n)*time.Duration(i))
}

const kubeSystem = "system:serviceaccount:kube-system:"

// pod is a ReplicaSet's pod.
type pod struct{ namespace, owner, name, node string }

func newPod(n int, node string) pod {
	const letters = "bcdfghjklmnpqrstvwxz"
	p := pod{namespace: fmt.Sprint("team-", n%20), owner: fmt.Sprintf("app-%d-7d9c8b6f5d", n%200), node: node}
	p.name = p.owner + "-"
	for range 5 {
		p.name, n = p.name+string(letters[n%len(letters)]), n/len(letters)
	}
	return p
}

func (p pod) event(at time.Time, user, verb, subresource string) generated {
	g := generated{at: at, user: user, verb: verb, resource: "pods", subresource: subresource, namespace: p.namespace, name: p.name}
	if subresource == "" {
		g.response = fmt.Sprintf(`{"kind":"Pod","apiVersion":"v1","metadata":{"name":%[1]q,"namespace":%[2]q,"uid":"uid-%[1]s","labels":{"app":%[3]q},`+
			`"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":%[3]q,"uid":"uid-%[3]s","controller":true}]},`+
			`"spec":{"nodeName":%[4]q,"restartPolicy":"Always","containers":[{"name":"app","image":"example.com/app"}]},"status":{"phase":"Running"}}`,
			p.name, p.namespace, p.owner, p.node)
	}
	return g
}

// made gives the events by which a pod comes to run.
func (p pod) made(at time.Time) []generated {
	binding := p.event(at.Add(50*time.Millisecond), "system:kube-scheduler", "create", "binding")
	binding.request = fmt.Sprintf(`{"kind":"Binding","apiVersion":"v1","metadata":{"name":%q},"target":{"kind":"Node","name":%q}}`, p.name, p.node)
	return []generated{p.event(at, kubeSystem+"replicaset-controller", "create", ""), binding}
}

// nodePoolUpgrade replaces n nodes of 30 pods each in an hour: it cordons each, evicts its pods and deletes it.
func nodePoolUpgrade(n int) (events []generated) {
	const upgrader, podsEach = "system:serviceaccount:cluster:upgrader", 30
	now := time.Now()
	for i := range n {
		at, old, fresh := moment(now, time.Hour, i, n), fmt.Sprint("old-", i), fmt.Sprint("new-", i)
		events = append(events,
			generated{at: at, user: "system:node:" + fresh, verb: "create", resource: "nodes", name: fresh},
			generated{at: at.Add(time.Second), user: upgrader, verb: "patch", resource: "nodes", name: old, request: `{"spec":{"unschedulable":true}}`},
			generated{at: at.Add(time.Minute), user: upgrader, verb: "delete", resource: "nodes", name: old})
		for k := range podsEach {
			number, evicted := i*podsEach+k, at.Add(2*time.Second+time.Duration(k)*100*time.Millisecond)
			p := newPod(number, old)
			events = append(events, p.event(evicted, upgrader, "create", "eviction"), p.event(evicted.Add(5*time.Second), "system:node:"+old, "delete", ""))
			events = append(events, newPod(number+1_000_000, fresh).made(evicted.Add(20*time.Millisecond))...)
		}
	}
	return events
}

// operatorBacklog has a person delete n custom resources at once, which their operator then works through at 20 a second.
func operatorBacklog(n int) []generated {
	const operator, group = "system:serviceaccount:db:operator", "db.example.com"
	began := time.Now().Add(-time.Minute - time.Duration(n)*50*time.Millisecond)
	events := []generated{{at: began.Add(-10 * time.Second), user: operator, verb: "update", group: group, resource: "databases", subresource: "status", namespace: "ns0", name: "other"}}
	for i := range n {
		namespace, name, reached := fmt.Sprint("ns", i%50), fmt.Sprint("db", i), began.Add(time.Duration(i)*50*time.Millisecond+3*time.Millisecond)
		events = append(events,
			generated{at: began.Add(time.Duration(i) * 5 * time.Millisecond), user: "ann@example.com", verb: "delete", group: group, resource: "databases", namespace: namespace, name: name},
			generated{at: reached, user: operator, verb: "delete", resource: "secrets", namespace: namespace, name: name + "-password"},
			generated{at: reached.Add(10 * time.Millisecond), user: operator, verb: "patch", group: group, resource: "databases", namespace: namespace, name: name})
	}
	return events
}

// shortLivedNamespaces has one account delete n namespaces in an hour. The log shows it making every other one.
func shortLivedNamespaces(n int) (events []generated) {
	const runner = "system:serviceaccount:ci:runner"
	now := time.Now()
	for i := range n {
		at, name := moment(now, time.Hour, i, n), fmt.Sprint("ci-", i)
		if i%2 == 0 {
			events = append(events, generated{at: at.Add(-time.Minute), user: runner, verb: "create", resource: "namespaces", name: name})
		}
		events = append(events,
			generated{at: at, user: runner, verb: "delete", resource: "namespaces", namespace: name, name: name},
			generated{at: at.Add(100 * time.Millisecond), user: kubeSystem + "namespace-controller", verb: "update", resource: "namespaces", subresource: "finalize", namespace: name, name: name})
	}
	return events
}

// podChurn makes and schedules n pods in 23 hours. Their ReplicaSets delete each after a minute.
func podChurn(n int) (events []generated) {
	now := time.Now()
	for i := range n {
		at, p := moment(now, 23*time.Hour, i, n), newPod(i, fmt.Sprint("node-", i%100))
		events = append(append(events, p.made(at)...), p.event(at.Add(time.Minute), kubeSystem+"replicaset-controller", "delete", ""))
	}
	return events
}
