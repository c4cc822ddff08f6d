package daemon_test

import (
	"fmt"
	"testing"
	"time"
)

func TestTheFirstAlertDoesNotWaitForTheChain(t *testing.T) {
	t.Parallel()
	const operator = "system:serviceaccount:ops:operator"
	// The grace outlasts the test, so an alert that waited for it would never be seen.
	d := start(t, configure(t.TempDir(), insecure+"rules: {grace: 5m}"))
	began := time.Now().Add(-10 * time.Second)
	broker := request{user: "ann@example.com", group: "example.com", resource: "brokers", ns: "shop", name: "main", at: began}
	events := []event{broker.event()}
	for n := range 12 {
		events = append(events, request{user: operator, resource: "secrets", ns: "shop", name: fmt.Sprint("part-", n), at: began.Add(3 * time.Second)}.event())
	}
	d.post(events...)
	d.awaitAlert("bulk-delete", "12 secrets")
	first := d.awaitIncident(operator, "deleted 12 secrets")

	// The operator removes its finalizer, which shows that it acted on the deleted broker.
	broker.user, broker.verb, broker.at = operator, "patch", began.Add(8*time.Second)
	d.post(broker.event())
	if revised := d.awaitIncident("ann@example.com", "ann@example.com deleted Broker main"); revised.ID != first.ID {
		t.Errorf("incident %s became %s, so people would get a second message", first.ID, revised.ID)
	}
}
