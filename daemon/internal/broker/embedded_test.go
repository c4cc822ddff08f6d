package broker

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func TestOnlyALastingFaultRestartsTheServer(t *testing.T) {
	unready := []server.HealthzError{{Type: server.HealthzErrorConn, Error: "failed to be ready for connections after 1ms: server"}}
	e := &embedded{}
	for range 3 {
		for i := range maxUnreadyChecks - 1 {
			if err := e.firstFault(unready, time.Now()); err != nil {
				t.Fatalf("check %d restarts the server: %v", i+1, err)
			}
		}
		if err := e.firstFault(nil, time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	var err error
	for range maxUnreadyChecks {
		err = e.firstFault(unready, time.Now())
	}
	if err == nil {
		t.Error("a listener that stays unready is never replaced")
	}
	// A failed write never clears, so it needs no second look.
	if e.firstFault([]server.HealthzError{{Type: server.HealthzErrorStream, Error: "write error: no space left on device"}}, time.Now()) == nil {
		t.Error("a failed write is passed over")
	}
}
