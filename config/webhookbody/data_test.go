package webhookbody

import (
	"testing"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func TestAPageSaysWhenItsNameIsOnlyLikely(t *testing.T) {
	inc := &incident.Incident{Responsible: &incident.Party{User: "alice", SourceIP: "10.0.0.7", Certainty: alert.Likely}}
	if got := NewData(Opened, inc, Links{}, "").Responsible; got != "alice (likely) from 10.0.0.7" {
		t.Errorf("got %q", got)
	}
}
