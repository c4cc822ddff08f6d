package wording

import (
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/rules/incident"
)

func TestTheStateSaysWhatIsStillGone(t *testing.T) {
	removed := map[string]int{"deployments": 3, "services": 3, "replicasets": 3, "pods": 1200}
	for want, inc := range map[string]incident.Incident{
		"Stopped, 3 of 6 still gone":         {State: incident.Stopped, StillGone: map[string]int{"deployments": 1, "services": 2}},
		"Stopped, 1,200 of 1,206 still gone": {State: incident.Stopped, StillGone: map[string]int{"pods": 1200}},
		"Stopped, not known what is back":    {State: incident.Stopped, Unknown: map[string]int{"services": 3}},
		"Closed, 1 of 6 still gone":          {State: incident.Closed, StillGone: map[string]int{"services": 1}},
		"Ongoing, 3 gone so far":             {State: incident.Ongoing, StillGone: map[string]int{"services": 3}},
		"Ongoing, 1 stuck":                   {State: incident.Ongoing, Stuck: []incident.Stuck{{Name: "shop"}}},
		"Recovered":                          {State: incident.Recovered},
		"Merged into abc":                    {State: incident.Stopped, MergedInto: "abc"},
	} {
		inc.Removed = removed
		if got := State(&inc); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWords(t *testing.T) {
	inc := &incident.Incident{
		Removed: map[string]int{"pods": 16, "services": 3, "persistentvolumeclaims": 1, "clusters.postgresql.cnpg.io": 1},
		Losses:  []incident.Object{{Ref: incident.Ref{Resource: "persistentvolumeclaims"}}},
		Chain: []incident.Link{
			{User: "alice", Verb: "delete", Resource: "applications.argoproj.io", Name: "shop"},
			{User: "system:serviceaccount:argocd:controller", Label: "Argo CD", Verb: "delete", Resource: "deployments"},
		},
	}
	session := map[string]string{"sessionName": "alice", "arn": "arn:aws:sts::1:assumed-role/admin/alice"}
	for _, c := range [][2]string{
		{strings.Join(Counts(inc, inc.Removed), ", "), "1 persistentvolumeclaim, 16 pods, 3 services, 1 cluster.postgresql.cnpg.io"},
		{Chain(inc), "alice deleted application.argoproj.io shop → Argo CD deleted deployments"},
		{Person("kubernetes-admin", session), "alice (as kubernetes-admin)"},
		{Person("arn:aws:sts::1:assumed-role/admin/alice", session), "alice (as admin)"},
		{Person("system:serviceaccount:ci:runner", map[string]string{"authentication.kubernetes.io/pod-name": "x"}), "system:serviceaccount:ci:runner"},
		{Marker(&incident.Mark{By: "on-call", Claimed: "bob"}), "on-call"},
		{Marker(&incident.Mark{By: SharedToken, Claimed: "bob"}), "admin (claims to be bob)"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
