package facts

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

var noon = record.At(time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC))

// at gives the time some seconds after noon.
func at(seconds int) record.Time { return noon + record.Time(seconds)*record.Second }

// rig feeds records to Facts and keeps what comes out. It saves and restores the state after every
// entry, so a field that is not stored fails the test that needs it.
type rig struct {
	t         *testing.T
	facts     *Facts
	observed  []*Observation
	history   []Deletion
	evictions map[string]int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, evictions: map[string]int{}}
	r.facts = Restore(snapshot.Facts{}, snapshot.Inventory{}, NewRestorer(&snapshot.Shared{}), r.outputs())
	return r
}

func (r *rig) outputs() Outputs {
	return Outputs{
		Observe:    func(o *Observation) { r.observed = append(r.observed, o) },
		Revise:     func(_, after []*Observation) { r.observed = append(r.observed, after...) },
		Labels:     func(string) map[string]string { return nil },
		Wrote:      func(Write) {},
		Created:    func(*record.Record) {},
		ObserveOld: func(*Observation) {},
		History:    func(d Deletion) { r.history = append(r.history, d) },
		Evict:      func(table string, n int) { r.evictions[table] += n },
	}
}

func (r *rig) apply(arrived record.Time, records ...record.Record) {
	r.facts.Configure(true, nil)
	r.facts.Apply(&record.Entry{Arrived: arrived, Records: records})
	shared := &Saver{}
	saved := snapshot.Engine{Facts: r.facts.Save(shared), Inventory: r.facts.Inventory().Inventory, Shared: shared.Shared()}
	var stored bytes.Buffer
	must.Do(saved.Write(&stored))
	decoded := must.Get(snapshot.Read(&stored))
	r.facts = Restore(decoded.Facts, decoded.Inventory, NewRestorer(&decoded.Shared), r.outputs())
}

// expect checks what has been observed from one source since the last check.
func (r *rig) expect(source Source, describe func(*Observation) string, want ...string) {
	r.t.Helper()
	var got []string
	for _, o := range r.observed {
		if o.Source == source {
			got = append(got, describe(o))
		}
	}
	r.observed = nil
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatal(diff)
	}
}

func nameAndCause(o *Observation) string {
	if o.Cause == nil {
		return o.Object.Name
	}
	return o.Object.Name + ": " + o.Cause.Text
}

func user(name string) *record.Actor { return &record.Actor{ID: record.Hash(0, name), User: name} }

func controller(name string) *record.Actor {
	return &record.Actor{ID: record.Hash(0, name), User: kube.ControllerAccount + name, Controller: name}
}

func request(t record.Time, actor *record.Actor, verb, resource, name string) record.Request {
	return record.Request{
		ID: record.Hash(uint64(t), actor.User, verb, resource, name), Start: t, Time: t, Actor: actor,
		Operation: &record.Operation{Verb: verb, Resource: resource}, Namespace: "shop", Name: name, Code: 200,
	}
}

func deletion(t record.Time, actor *record.Actor, resource, name string) record.Record {
	return record.Record{Kind: record.Deletion, Request: request(t, actor, "delete", resource, name), Objects: []record.Object{{Name: name}}}
}

func stopped(t record.Time, pod string) record.Record {
	return record.Record{Kind: record.Finish, Request: record.Request{Time: t, Actor: record.Nobody, Operation: record.NoOperation, Namespace: "shop", Name: pod}}
}

func TestACascadeIsFollowedBackToItsCause(t *testing.T) {
	r, collector := newRig(t), controller(kube.GarbageCollector)
	r.apply(at(0), deletion(at(0), user("ann"), "deployments", "web"))
	r.apply(at(1), deletion(at(1), collector, "pods", "web-5d9c-x7k2p"), deletion(at(1), collector, "replicasets", "web-5d9c"))
	r.expect(Deletions, nameAndCause, "web", "web-5d9c-x7k2p: ann deleted deployment web", "web-5d9c: ann deleted deployment web")
}

func TestACascadeWaitsForItsCauseUntilTheGraceIsOver(t *testing.T) {
	r, collector := newRig(t), controller(kube.GarbageCollector)
	r.apply(at(2), deletion(at(1), collector, "pods", "db-0"), deletion(at(1), collector, "pods", "queue-0"))
	r.expect(Deletions, nameAndCause)
	r.apply(at(5), deletion(at(0), user("ann"), "statefulsets", "db"))
	r.expect(Deletions, nameAndCause, "db-0: ann deleted statefulset db", "db")
	if r.facts.Due(at(1), at(1)) || !r.facts.Due(at(2), at(2)) {
		t.Fatal("the wait does not run from the record's arrival")
	}
	r.facts.Settle(at(2))
	r.expect(Deletions, nameAndCause, "queue-0")
}

func TestStoppedPodsShowWhatAnUnlistedCollectionRemoved(t *testing.T) {
	r := newRig(t)
	r.apply(at(0), deletion(at(0), user("bob"), "pods", "bobs"),
		record.Record{Kind: record.Deletion, Request: request(at(0), user("ann"), "deletecollection", "pods", "")})
	r.observed = nil
	r.apply(at(30), stopped(at(-5), "earlier"), stopped(at(10), "bobs"), stopped(at(10), "web"), stopped(at(11), "web"))
	r.facts.Settle(at(30))
	r.expect(Deletions, func(o *Observation) string {
		return fmt.Sprint(o.Request.Actor.User, " ", o.Object.Name, " ", o.Inferred)
	}, "ann web true")
}

func namespaceDelete(t record.Time, actor *record.Actor) record.Record {
	r := deletion(t, actor, "namespaces", "shop")
	r.State = &record.Namespace{Name: "shop"}
	return r
}

func namespaceWrite(t record.Time, subresource string, state record.Namespace) record.Record {
	state.Name = "shop"
	r := record.Record{Request: request(t, controller(kube.NamespaceController), "update", "namespaces", "shop"), State: &state}
	r.Subresource = subresource
	return r
}

func TestANamespacesStepsNameItsBlocker(t *testing.T) {
	r := newRig(t)
	r.apply(at(0), namespaceDelete(at(0), user("ann")))
	r.apply(at(5), namespaceWrite(at(5), "status", record.Namespace{Described: true, Since: at(0), Conditions: map[string]string{
		"NamespaceContentRemaining":    "Some resources are remaining: widgets.example.com has 2 resource instances",
		"NamespaceFinalizersRemaining": "Some content in the namespace has finalizers remaining: example.com/hold in 2 resource instances",
	}}))
	r.apply(at(300), namespaceDelete(at(300), user("bob")))
	r.apply(at(600), namespaceWrite(at(600), "finalize", record.Namespace{Gone: true}))
	const blocker = "finalizer example.com/hold on 2 widgets.example.com"
	r.expect(Namespaces, func(o *Observation) string {
		return o.Namespace.Step + ", by " + o.Namespace.DeletedBy + ": " + o.Namespace.Blocker.Text
	},
		"deleted, by ann: the namespace controller, which never started on it", "progress, by ann: "+blocker,
		"deleted-again, by ann: "+blocker, "finalized, by ann: "+blocker, "gone, by ann: "+blocker)
}

func TestANamespaceIsTerminatingOrNotWhateverTheOrderOfArrival(t *testing.T) {
	deleted, ended := namespaceDelete(at(0), user("ann")), namespaceWrite(at(10), "finalize", record.Namespace{Gone: true})
	deletedAnew := namespaceDelete(at(20), user("bob"))
	for i, c := range []struct {
		records []record.Record
		want    []Terminating
	}{
		{[]record.Record{deleted, ended}, nil},
		{[]record.Record{ended, deleted}, nil},
		{[]record.Record{deleted, ended, deletedAnew}, []Terminating{{"shop", at(20).UTC()}}},
		{[]record.Record{deletedAnew, deleted, ended}, []Terminating{{"shop", at(20).UTC()}}},
		{[]record.Record{ended, deletedAnew, deleted}, []Terminating{{"shop", at(20).UTC()}}},
	} {
		r := newRig(t)
		for _, one := range c.records {
			r.apply(at(30), one)
		}
		if got := r.facts.Terminating(); !slices.Equal(got, c.want) {
			t.Errorf("order %d: got %v, want %v", i, got, c.want)
		}
	}
}

func TestAPatchStandsForTheTimeoutsSinceTheLastWrite(t *testing.T) {
	write := func(t record.Time, probe record.Probe) record.Record {
		return record.Record{Request: request(t, user("kubelet"), "patch", "events", "web.17a"), Probe: &probe}
	}
	r := newRig(t)
	r.apply(at(0), write(at(0), record.Probe{Pod: "web", Container: "main", Count: 1}))
	r.apply(at(30), write(at(30), record.Probe{Count: 4}))
	r.expect(Probes, func(o *Observation) string {
		return fmt.Sprint(o.Probe.Pod, "/", o.Probe.Container, " ", (o.Time - noon).Duration())
	}, "web/main 0s", "web/main 10s", "web/main 20s", "web/main 30s")
}

func TestARepeatOfAnyKindIsDropped(t *testing.T) {
	matched := record.Record{Request: request(at(0), user("ann"), "get", "secrets", "token"), Matches: []record.Match{{Rule: 7}}}
	secondPart := deletion(at(0), user("ann"), "pods", "web")
	secondPart.Part = 1
	undated := deletion(0, user("ann"), "pods", "undated")
	batch := []record.Record{matched, deletion(at(0), user("ann"), "pods", "web"), secondPart, undated, stopped(at(0), "db"), namespaceDelete(at(0), user("ann"))}

	r := newRig(t)
	r.apply(at(0), batch...)
	r.facts.Settle(at(0))
	if len(r.history) != 4 {
		t.Fatalf("history has %d of 4 deletions", len(r.history))
	}
	r.observed, r.history = nil, nil
	for hours := 1; hours <= 72; hours++ {
		now := at(hours * 3600)
		r.apply(now, batch...)
		if len(r.observed)+len(r.history) > 0 || r.facts.Due(now, now) {
			t.Fatalf("after %d hours, a repeat got through", hours)
		}
	}
}

func TestSeenRecordsStayWithinTheirLimits(t *testing.T) {
	const limit = maxBlocks * idsPerBlock
	for _, c := range []struct {
		gap           record.Time
		wantEvictions int
	}{{record.Second / 10, 0}, {record.Second / 1000, idsPerBlock}} {
		var seen seenRecords
		evictions := 0
		timeOf := func(n int) record.Time { return noon + record.Time(n)*c.gap }
		for n := range limit + 1 {
			evictions += seen.add(uint64(n), timeOf(n), timeOf(n))
		}
		if len(seen.blocks) != maxBlocks || seen.has(0, timeOf(0)) || !seen.has(idsPerBlock, timeOf(idsPerBlock)) || evictions != c.wantEvictions {
			t.Errorf("with one every %v: %d blocks and %d evictions", c.gap.Duration(), len(seen.blocks), evictions)
		}
		for range maxBlocks {
			seen.expire(timeOf(limit) + 4*record.Day)
		}
		if len(seen.blocks) > 0 {
			t.Errorf("%d blocks never expire", len(seen.blocks))
		}
	}
}
