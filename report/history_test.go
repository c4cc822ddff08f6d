package report

import (
	"testing"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func TestAnAddressThatTheApiserverFreesSaysWhy(t *testing.T) {
	for want, row := range map[string]history.Row{
		"the apiserver: delete, since no Service has it any more": {User: "system:apiserver", Group: "networking.k8s.io", Resource: "ipaddresses"},
		"nobody named: delete by system:apiserver":                {User: "system:apiserver", Resource: "endpoints"},
		"alice: delete": {User: "alice", Group: "networking.k8s.io", Resource: "ipaddresses", Responsible: &incident.Party{User: "alice"}},
	} {
		row.Verb = "delete"
		if d := (Deletion{&row}); d.Party()+": "+d.How() != want {
			t.Errorf("got %s: %s, want %s", d.Party(), d.How(), want)
		}
	}
}
