package daemon_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
)

func TestALateForwarderRaisesOnlyTheTrueDeadline(t *testing.T) {
	t.Parallel()
	d := start(t, configure(t.TempDir(), insecure+"rules: {grace: 1s}"))
	deleted := time.Now().Add(-time.Hour)
	d.post(namespaceDeleted("goes", deleted), namespaceDeleted("stays", deleted))
	// An alert that resolves shows that ticks have been written since.
	d.awaitAlert("namespace-deleted", "goes", `"status":"resolved"`)
	d.post(namespaceFinalized("goes", deleted.Add(time.Minute)))
	// An event that no rule wants is enough to show that the log has got past the deadline.
	d.post(request{user: "reader", verb: "get", resource: "configmaps", at: deleted.Add(11 * time.Minute)}.event())
	d.awaitAlert(stuck, "Namespace stays")
	for _, a := range must.Get(d.alerts()) {
		if a.Rule == stuck && a.Key != "stays" {
			t.Errorf("got %q", a.Summary)
		}
	}
}

func TestAClockThatWasADayAheadStallsNothingAfterARestart(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	cfg := configure(t.TempDir(), insecure+stuckAfter("1s")+"startHold: 0s\nnats: {url: 'nats://"+address+"'}")
	conn := must.Get(nats.Connect(address))
	defer conn.Close()

	d := start(t, cfg)
	tomorrow := time.Now().Add(24 * time.Hour)
	// An engine that has heard of its cluster wants a tick a day later, to say that the cluster is silent.
	ahead := rules.NewEngine("default")
	must.Get(ahead.Apply(must.Get(rules.Load(cfg.Rules, nil)).Entry(time.Now())))
	must.Get(ahead.Apply(rules.Arrival{Arrived: time.Now(), Latest: time.Now()}.Heartbeat()))
	tick := ahead.NextTick(tomorrow, tomorrow, func(string) bool { return false })
	if tick == nil {
		t.Fatal("the engine wants no tick")
	}
	must.Get(conn.Request("kubewitness.journal.default", tick, time.Minute))
	d.Stop()
	d = start(t, cfg)
	d.post(namespaceDeleted("shop", time.Now()))
	d.awaitAlert(stuck, "Namespace shop")
	d.post(namespaceFinalized("shop", time.Now()))
	if a := d.awaitAlert(stuck, `"status":"resolved"`); a.UpdatedAt.After(time.Now()) {
		t.Errorf("the alert is dated %v", a.UpdatedAt)
	}
}
