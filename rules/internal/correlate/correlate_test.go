package correlate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/clock"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/incidents"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

const (
	threeInAMinute = `{name: burst, source: deletions, key: [event.user], summary: x, window: {thresholds: [{count: 3, within: 1m}]}}`
	tenMinutes     = `{name: stuck, source: namespaces, key: [ns.name], summary: x, incident: ns.blockerName,
		deadline: {after: 10m, open: "ns.step == 'deleted'", close: "ns.step == 'gone'"}}`
	grace = 35 * record.Second
)

var noon = record.At(time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC))

// at gives the time some seconds after noon.
func at(seconds int) record.Time { return noon + record.Time(seconds)*record.Second }

// rig feeds observations to one rule. It saves and restores the state after each, so a field that is
// not stored fails the test that needs it.
type rig struct {
	t          *testing.T
	rules      []*lang.Rule
	correlator *Correlator
	alerts     []alert.Alert // each at its latest revision
	evictions  int
}

func newRig(t *testing.T, rule string) *rig {
	var spec lang.Spec
	must.OK(t, yaml.Unmarshal([]byte(rule), &spec))
	compiled, errs := lang.Compile(spec)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	r := &rig{t: t, rules: []*lang.Rule{compiled}}
	r.correlator = New("default", r.outputs())
	r.correlator.SetRules(r.rules, grace)
	return r
}

func (r *rig) outputs() Outputs {
	return Outputs{
		Place: func(*alert.Alert, *incidents.Evidence) string { return "incident" },
		Emit: func(a alert.Alert) {
			r.alerts = append(slices.DeleteFunc(r.alerts, func(old alert.Alert) bool { return old.ID == a.ID }), a)
		},
		Fail:  func(_ string, err error) { r.t.Fatal(err) },
		Evict: func(_ string, n int) { r.evictions += n },
	}
}

func (r *rig) observe(arrived int, o *facts.Observation) {
	r.correlator.Advance(at(arrived))
	r.correlator.Observe(o)
	r.correlator.Flush()
	shared := &facts.Saver{}
	saved := snapshot.Engine{Correlator: r.correlator.Save(shared), Shared: shared.Shared()}
	var stored bytes.Buffer
	must.Do(saved.Write(&stored))
	decoded := must.Get(snapshot.Read(&stored))
	r.correlator = must.Get(Restore(decoded.Correlator, facts.NewRestorer(&decoded.Shared), r.rules, grace, r.outputs()))
}

func (r *rig) settle(seconds int) {
	r.correlator.Advance(at(seconds) + grace)
	r.correlator.Settle(clock.Settled{Arrival: at(seconds), Events: at(seconds)})
	r.correlator.Flush()
}

// expect checks the alerts, each given as its status, its start in seconds and its count.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	var got []string
	for _, a := range r.alerts {
		got = append(got, fmt.Sprintf("%s from %v: %d", a.Status, a.StartsAt.Sub(noon.UTC()).Seconds(), *a.Count))
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatal(diff)
	}
}

func observation(source facts.Source, seconds int, user, resource, name string) *facts.Observation {
	request := &record.Request{
		ID: record.Hash(uint64(seconds), user, name), Time: at(seconds), Actor: &record.Actor{ID: record.Hash(0, user), User: user},
		Operation: &record.Operation{Verb: "delete", Resource: resource}, Namespace: "shop", Name: name, Code: 200,
	}
	return &facts.Observation{Harm: record.NotJudged, Source: source, Request: request, Time: at(seconds), Resource: resource, Object: &record.Object{Name: name}, Details: &facts.Details{}}
}

func podDeleted(seconds int) *facts.Observation {
	return observation(facts.Deletions, seconds, "ann", "pods", fmt.Sprint("pod-", seconds))
}

func namespaceStep(seconds int, step string) *facts.Observation {
	const name = "shop"
	o := observation(facts.Namespaces, seconds, "ann", "namespaces", name)
	o.Namespace = &facts.Namespace{Name: name, Step: step}
	return o
}

func TestTheWorkedExampleOfAWindow(t *testing.T) {
	r := newRig(t, threeInAMinute)
	r.observe(100, podDeleted(100))
	r.observe(130, podDeleted(130))
	r.expect()
	for _, step := range []struct {
		arrived, time int
		want          string
	}{
		{150, 150, "firing from 100: 3"},
		{200, 200, "firing from 100: 4"},
		{210, 80, "firing from 80: 5"},
		{270, 270, "firing from 80: 5"},
		{272, 240, "firing from 80: 7"},
	} {
		r.observe(step.arrived, podDeleted(step.time))
		r.expect(step.want)
	}
	r.settle(329)
	r.expect("firing from 80: 7")
	r.settle(330)
	r.expect("resolved from 80: 7")
	r.settle(3600)
	if keys := r.correlator.allKeys(); len(keys) > 0 {
		t.Errorf("%d keys are never forgotten", len(keys))
	}
}

func TestTheOrderWithinTheGraceChangesNoWindow(t *testing.T) {
	// The first item is in no full window, and the last three come after a gap.
	times := []int{0, 70, 100, 130, 185, 240, 305, 310, 315}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		arrival := map[int]int{}
		for _, seconds := range times {
			arrival[seconds] = seconds + random.IntN(35)
		}
		r := newRig(t, threeInAMinute)
		for _, seconds := range slices.SortedStableFunc(slices.Values(times), func(a, b int) int { return arrival[a] - arrival[b] }) {
			r.settle(arrival[seconds] - 35)
			r.observe(arrival[seconds], podDeleted(seconds))
		}
		r.settle(360)
		r.settle(500)
		r.expect("resolved from 305: 3", "resolved from 70: 5")
	}
}

func TestAClientsRetriesCountOnceAndFillNothing(t *testing.T) {
	r := newRig(t, threeInAMinute)
	for seconds := range 50 {
		r.observe(seconds, observation(facts.Deletions, seconds, "ann", "pods", "stubborn"))
	}
	r.expect()
	if n := len(r.correlator.allKeys()[0].pending); n != 2 {
		t.Errorf("%d items are pending, want the first and the last", n)
	}
}

func TestAFloodOfKeysPushesOutOnlyItself(t *testing.T) {
	r := newRig(t, threeInAMinute)
	r.observe(0, podDeleted(0))
	r.observe(1, podDeleted(1))
	for n := range maxKeysPerRule {
		r.correlator.Observe(observation(facts.Deletions, 1, fmt.Sprint("user-", n), "pods", "junk"))
	}
	r.observe(2, podDeleted(2))
	r.expect("firing from 0: 3")
	if r.evictions != maxKeysPerRule/10 {
		t.Errorf("%d evictions were reported", r.evictions)
	}
}

func TestTheWorkedExampleOfADeadline(t *testing.T) {
	deleted := namespaceStep(0, "deleted")
	t.Run("closed in time, and the open comes last", func(t *testing.T) {
		r := newRig(t, tenMinutes)
		r.observe(240, namespaceStep(240, "gone"))
		r.observe(250, deleted)
		r.settle(3600)
		r.expect()
	})
	t.Run("still open", func(t *testing.T) {
		r := newRig(t, tenMinutes)
		r.observe(0, deleted)
		r.settle(599)
		r.expect()
		r.settle(600)
		r.expect("firing from 0: 1")
		r.observe(720, namespaceStep(720, "gone"))
		r.expect("resolved from 0: 1")
	})
	t.Run("closed too late, before time has settled", func(t *testing.T) {
		r := newRig(t, tenMinutes)
		r.observe(0, deleted)
		r.observe(720, namespaceStep(720, "gone"))
		r.expect("resolved from 0: 1")
	})
}

func TestADeadlineGoesByTheEventsAndNotByArrival(t *testing.T) {
	r := newRig(t, tenMinutes)
	r.observe(900, namespaceStep(0, "deleted"))
	if r.correlator.Due(at(1400), clock.Settled{Arrival: at(1400), Events: at(599)}) {
		t.Error("it is due before the cluster's events have reached it")
	}
	if !r.correlator.Due(at(1500), clock.Settled{Arrival: at(1500), Events: at(600)}) {
		t.Error("it is not due when the cluster's events have reached it")
	}
}

func TestARuleThatIsRemovedResolvesItsAlerts(t *testing.T) {
	r := newRig(t, threeInAMinute)
	for seconds := range 3 {
		r.observe(seconds, podDeleted(seconds))
	}
	r.correlator.SetRules(r.rules, grace)
	r.expect("firing from 0: 3")
	r.correlator.SetRules(nil, grace)
	r.expect("resolved from 0: 3")
}
