package store

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// crowd is a store with little room, which KeepRoom looks after.
type crowd struct {
	*testing.T
	store    *Store
	outputs  map[string][]Output
	position uint64
	// settle waits for KeepRoom, and gives what it had to push out.
	settle func() map[string]int
}

func newCrowd(t *testing.T) *crowd {
	s := open(t)
	s.limits.IncidentsSize, s.limits.AlertsSize, s.limits.ObjectsSize = 4<<20, 4<<20, 4<<20
	s = must.Get(Open(t.Context(), s.js, s.limits, 0, nil))
	var mu sync.Mutex
	var keeping sync.WaitGroup
	pushedOut := map[string]int{}
	reports := RoomReports{Failed: func(err error) { t.Error(err) }, PushedOut: func(cluster, what string, n int) {
		mu.Lock()
		defer mu.Unlock()
		pushedOut[cluster+": "+what] += n
	}}
	keeping.Go(func() { s.KeepRoom(t.Context(), reports) })
	t.Cleanup(keeping.Wait)
	return &crowd{T: t, store: s, outputs: map[string][]Output{}, settle: func() map[string]int {
		// Once the third signal fits in the channel, the round of the first is over.
		for _, k := range s.keepers {
			for range 3 {
				k.wake <- struct{}{}
			}
		}
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(pushedOut)
	}}
}

func (c *crowd) write(cluster string, out rules.Output) {
	if c.outputs[cluster] == nil {
		c.outputs[cluster] = must.Get(must.Get(c.store.AcquireAlone(c.Context(), cluster, "a")).OpenOutputs(c.Context()))
	}
	c.position++
	for _, output := range c.outputs[cluster] {
		must.Do(output.Add(c.position, &out))
		must.Do(output.Flush(c.Context()))
	}
}

// revise stores a revision of 50 kB, of an incident and of an alert with the same ID.
func (c *crowd) revise(cluster, id string, severity alert.Severity, revision int) {
	padding := map[string]string{"padding": strings.Repeat("x", 50_000)}
	c.write(cluster, rules.Output{
		Incidents: []incident.Incident{{ID: id, Cluster: cluster, Severity: severity, Revision: revision, Details: padding}},
		Alerts:    []alert.Alert{{ID: id, Cluster: cluster, Rule: "r", Severity: severity, Revision: revision, Details: padding}},
	})
}

// kept gives, by ID, the revisions at which incidents and alerts are listed. Every summary must have its revision.
func (c *crowd) kept() (incidents, alerts map[string]int) {
	incidents, alerts = map[string]int{}, map[string]int{}
	found := must.Get(c.store.FindIncidents(c.Context(), func(*lookup.Summary) bool { return true }, nil))
	for _, in := range must.Get(c.store.LoadIncidents(c.Context(), found, nil)) {
		incidents[in.ID] = in.Revision
	}
	if len(found) != len(incidents) {
		c.Errorf("the index has %d incidents, and the stream %d", len(found), len(incidents))
	}
	for _, a := range must.Get(c.store.Alerts(c.Context(), lookup.AlertQuery{Limit: 1000}, nil)).Alerts {
		alerts[a.ID] = a.Revision
	}
	return incidents, alerts
}

func TestALatestRevisionOutlivesAllSupersededOnes(t *testing.T) {
	c := newCrowd(t)
	c.revise("prod", "old", alert.Info, 1)
	c.revise("prod", "old", alert.Critical, 2)
	c.revise("ci", "quiet", alert.Info, 1)
	for i := range 200 {
		c.revise("ci", "busy", alert.Info, i+1)
	}
	pushedOut, want := c.settle(), map[string]int{"old": 2, "quiet": 1, "busy": 200}
	if incidents, alerts := c.kept(); !maps.Equal(incidents, want) || !maps.Equal(alerts, want) || len(pushedOut) > 0 {
		t.Errorf("got the incidents %v and the alerts %v; pushed out: %v", incidents, alerts, pushedOut)
	}
}

func TestOneClusterCannotPushOutAnothersIncidents(t *testing.T) {
	c := newCrowd(t)
	c.revise("prod", "prod", alert.Info, 1)
	c.revise("ci", "grave", alert.Critical, 1)
	for i := range 200 {
		c.revise("ci", fmt.Sprint(i), alert.Info, 1)
		if i == 10 {
			c.kept() // The index now holds some that will go.
		}
	}
	pushedOut := c.settle()
	incidents, alerts := c.kept()
	for what, kept := range map[string]map[string]int{"incidents": incidents, "alerts": alerts} {
		if kept["prod"] == 0 || kept["grave"] == 0 || kept["0"] != 0 || kept["199"] == 0 || len(kept) < 50 {
			t.Errorf("these %s are kept: %v", what, kept)
		}
		if pushedOut["ci: "+what] < 100 || pushedOut["prod: "+what] > 0 {
			t.Errorf("counted %v", pushedOut)
		}
	}
}

func TestOneClusterCannotPushOutAnothersObjects(t *testing.T) {
	c := newCrowd(t)
	remove := func(cluster, id string) {
		var name strings.Builder
		for name.Len() < 50_000 {
			name.WriteString(rand.Text())
		}
		c.write(cluster, rules.Output{Objects: []incident.Update{{Incident: id, Object: incident.Object{Ref: incident.Ref{Resource: "pods", Name: name.String()}}}}})
	}
	remove("prod", "old")
	for i := range 200 {
		remove("ci", fmt.Sprint(i))
	}
	c.settle()
	count := func(cluster, id string) int { return len(must.Get(c.store.Objects(t.Context(), cluster, id, nil))) }
	if prod, first, last := count("prod", "old"), count("ci", "0"), count("ci", "199"); prod != 1 || first != 0 || last != 1 {
		t.Errorf("prod has %d objects; ci's first incident has %d, and its last %d", prod, first, last)
	}
}
