package outage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file follows the nodes: how many there are, which are cordoned, and which the apiserver turns away.

const (
	leastCordoned = 3
	// allReportWithin is a little above the time between two reports by a kubelet.
	allReportWithin = 6 * record.Minute
	// replacedWithin is how long before the cordons a new node shows that the old ones are being replaced.
	replacedWithin = record.Hour
	// refusedEvery is well above the time between a kubelet's tries. All that one change shuts out begin within shutOutWithin.
	refusedEvery, shutOutWithin = 2 * record.Minute, 20 * record.Minute
	// keepNodes is for how long a node is counted after the last word of it, in case its deletion was missed.
	keepNodes = 7 * record.Day

	maxNodes, maxNamedNodes = 10_000, 3
)

var cordonKey, shutOutKey = record.Hash(0, string(record.NodesCordoned)), record.Hash(0, string(record.NodesShutOut))

// node finds or adds a node. Past the limit it gives one that is not kept, so the nodes that are known stand for all.
func (w *Watch) node(name string) *snapshot.Node {
	n := w.Nodes[name]
	if n == nil {
		if n = new(snapshot.Node); len(w.Nodes) >= maxNodes {
			w.around.Evict("outages", 1)
			return n
		}
		if w.Nodes == nil {
			w.Nodes = map[string]*snapshot.Node{}
		}
		w.Nodes[name], w.nodesChanged = n, true
	}
	n.HeardAt = w.now
	return n
}

func (w *Watch) tidyNodes() {
	if w.now-w.TidiedAt < record.Hour {
		return
	}
	w.TidiedAt = w.now
	maps.DeleteFunc(w.Nodes, func(_ string, n *snapshot.Node) bool {
		return w.now-n.HeardAt > keepNodes || n.DeletedAt != 0 && w.now-n.HeardAt > record.Hour
	})
}

func (w *Watch) noteNode(r *record.Record) {
	n := w.node(r.Sign.Name)
	if r.Time <= n.DeletedAt {
		return
	}
	switch r.Sign.Kind {
	case record.NodeJoined:
		n.JoinedAt, n.DeletedAt, w.nodeMended = r.Time, 0, true
	case record.NodeReported:
		w.ReportsFrom, n.ReportedAt = record.Earliest(w.ReportsFrom, r.Time), max(n.ReportedAt, r.Time)
		if n.Refusal == nil || r.Time < n.RefusedAt {
			return
		}
		n.Refusal, w.nodeMended = nil, true
	case record.NodeRefused:
		if r.Time <= n.ReportedAt {
			return
		}
		isRepeat := n.Refusal != nil && n.Refusal.Time <= r.Time && r.Time-n.RefusedAt < refusedEvery
		if n.RefusedAt = max(n.RefusedAt, r.Time); isRepeat {
			w.noteStillShutOut(n)
			return
		}
		n.Refusal = new(r.Request)
	case record.NodeCordoned:
		if r.Time <= n.UncordonedAt || n.Cordon != nil && n.Cordon.Time <= r.Time {
			return
		}
		n.Cordon = new(r.Request)
	case record.NodeUncordoned:
		if n.UncordonedAt = max(n.UncordonedAt, r.Time); n.Cordon == nil || r.Time < n.Cordon.Time {
			return
		}
		n.Cordon, w.nodeMended = nil, true
	}
	w.nodesChanged = true
}

func (w *Watch) noteStillShutOut(n *snapshot.Node) {
	if o := w.Open[shutOutKey]; o != nil && n.Cordon == nil && n.Refusal.Time >= o.Since {
		if o.LastSign = max(o.LastSign, n.RefusedAt); !isTold(o) && o.LookAt == 0 {
			w.lookIn(o, 0)
		}
	}
}

func (w *Watch) noteNodeDeleted(name string, at record.Time) {
	if n := w.node(name); at > n.JoinedAt {
		*n, w.nodesChanged = snapshot.Node{HeardAt: w.now, DeletedAt: at}, true
	}
}

// ShutOutAt gives the first time that a node's kubelet was turned away, or nil if it is let in.
func (w *Watch) ShutOutAt(node string) *record.Request {
	if n := w.Nodes[node]; n != nil && isShutOut(n) {
		return n.Refusal
	}
	return nil
}

// isShutOut leaves out a cordoned node, since that is how a group of nodes is taken out of service.
func isShutOut(n *snapshot.Node) bool { return n.Refusal != nil && n.Cordon == nil }

// Flush opens, updates and ends the outages of nodes. It must be called after each entry's records.
func (w *Watch) Flush() {
	o := w.Open[cordonKey]
	isUndecided := o != nil && !isTold(o) && o.LookAt == 0
	if isUndecided {
		w.lookIn(o, lookAfter)
	}
	if !w.nodesChanged {
		return
	}
	known, cordoned := 0, nodeGroup{}
	for name, n := range w.Nodes {
		if n.DeletedAt == 0 {
			known++
		}
		if n.Cordon != nil {
			cordoned.add(name, n.Cordon, n.Cordon.Time)
		}
	}
	// Deleting some of the cordoned nodes mends nothing, however few are left.
	if 2*len(cordoned.names) <= known || len(cordoned.names) < leastCordoned && (o == nil || !isTold(o)) {
		cordoned.names = nil
	}
	w.followNodes(cordonKey, record.Outage{Symptom: record.NodesCordoned, Since: cordoned.last, KnownNodes: known}, &cordoned)
	w.followNodes(shutOutKey, record.Outage{Symptom: record.NodesShutOut, KnownNodes: known}, w.shutOutNodes())
	w.nodesChanged, w.nodeMended = false, false
}

// shutOutNodes gives the nodes of the outage that has been told. Before that, it gives those that were turned
// away together most recently, so that an older failure of one node hides nothing.
func (w *Watch) shutOutNodes() *nodeGroup {
	var g nodeGroup
	var began, refused record.Time
	for _, n := range w.Nodes {
		if isShutOut(n) {
			began, refused = max(began, n.Refusal.Time), max(refused, n.RefusedAt)
		}
	}
	belongs := func(n *snapshot.Node) bool {
		return isShutOut(n) && began-n.Refusal.Time < shutOutWithin && refused-n.RefusedAt < refusedEvery
	}
	if o := w.Open[shutOutKey]; o != nil && isTold(o) {
		belongs = func(n *snapshot.Node) bool { return n.Refusal != nil && n.Refusal.Time >= o.Since }
	}
	for name, n := range w.Nodes {
		if belongs(n) {
			g.add(name, n.Refusal, n.RefusedAt)
		}
	}
	return &g
}

// nodeGroup is the nodes that have one symptom, with the first request that showed it and the time of the last.
type nodeGroup struct {
	names []string
	first *record.Request
	last  record.Time
}

func (g *nodeGroup) add(name string, first *record.Request, last record.Time) {
	g.names, g.last = append(g.names, name), max(g.last, last)
	if g.first == nil || cmp.Or(cmp.Compare(first.Time, g.first.Time), cmp.Compare(first.ID, g.first.ID)) < 0 {
		g.first = first
	}
}

func (w *Watch) followNodes(key uint64, outage record.Outage, g *nodeGroup) {
	if len(g.names) == 0 {
		step := record.Gone
		if w.nodeMended {
			step = record.Ended
		}
		w.end(key, step, w.now)
		return
	}
	o := w.Open[key]
	if o == nil {
		outage.Subject, outage.Since = incident.Ref{Resource: "nodes"}, cmp.Or(outage.Since, g.first.Time)
		o = w.begin(key, outage, g.first)
	}
	if key == shutOutKey && !isTold(o) {
		o.Since, o.Request = g.first.Time, g.first
	}
	slices.Sort(g.names)
	hasGrown := len(g.names) > o.Count
	if o.LastSign = max(o.LastSign, g.last); hasGrown || !isTold(o) {
		o.Nodes, o.Count, o.KnownNodes = slices.Clone(g.names[:min(len(g.names), maxNamedNodes)]), len(g.names), outage.KnownNodes
	}
	if isTold(o) && hasGrown {
		w.around.Tell(o, o.LastSign)
	} else if !isTold(o) && o.LookAt == 0 {
		w.lookIn(o, 0)
	}
}

// cordons gives the requests that cordoned the nodes, in the order of the nodes' names.
func (w *Watch) cordons() (requests []*record.Request) {
	for _, name := range slices.Sorted(maps.Keys(w.Nodes)) {
		if cordon := w.Nodes[name].Cordon; cordon != nil {
			requests = append(requests, cordon)
		}
	}
	return requests
}

// cordonsDoHarm reports whether most of the cluster is really cordoned, and not for an upgrade. Until every
// kubelet has reported, the cluster may have many nodes that are not known. Then a pod must be seen to wait.
func (w *Watch) cordonsDoHarm(o *Open) bool {
	for _, n := range w.Nodes {
		if n.Cordon == nil && n.JoinedAt != 0 && n.JoinedAt > o.Since-replacedWithin {
			return false
		}
	}
	knowsAll := w.ReportsFrom != 0 && w.now-w.ReportsFrom >= allReportWithin
	// A policy that logs the status of workloads logs scheduling too. Under any other, a missing binding proves nothing.
	return knowsAll || w.PodMovedAt < o.Since && o.Since < min(w.PodMadeAt, w.StatusAt)
}
