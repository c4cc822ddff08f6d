package web

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/report"
)

// troubledStatus has one of everything that can need attention.
func troubledStatus(context.Context) (api.Status, error) {
	now := time.Now()
	lately := api.LogStatus{LastEvent: now.Add(-time.Second), LastBatch: now, LagSeconds: 1}
	broken := lately
	broken.Gaps = []api.Gap{{Cluster: "prod", From: now.Add(-time.Hour), To: now.Add(-57 * time.Minute), Fill: "kubewitness fill --since 2026-01-31T12:00:00Z"}}
	broken.Shortfalls = []api.Shortfall{{Rule: "privileged-pod", Blind: true}}
	return api.Status{
		Time: now, Troubles: []string{"a replica takes no events: the journal is full"},
		Clusters: []api.ClusterStatus{
			{Name: "edge", LogStatus: api.LogStatus{LastEvent: now.Add(-time.Hour), LastBatch: now.Add(-time.Hour), Source: "eks"}},
			{Name: "new"},
			{Name: "prod", LogStatus: broken, Backlog: 500, CertificateEnds: now.Add(72 * time.Hour)},
			{Name: "staging", LogStatus: lately},
		},
		Sources: []api.SourceStatus{{Name: "eks", Failing: true, LagSeconds: 3600}},
		Sinks:   []api.SinkStatus{{Name: "slack", Pending: 2, Failing: []string{"<script>"}}},
		Vault:   api.VaultStatus{State: api.VaultFailing, Problem: "the vault cannot be written", Limit: 512 << 20},
	}, nil
}

func TestStatusNamesAllThatNeedsAttentionAndNothingElse(t *testing.T) {
	status, _ := troubledStatus(t.Context())
	var said string
	for _, step := range report.NewStatus(status).Attention {
		said += step.Text + "\n" + step.Command + "\n"
	}
	if verdict := report.NewStatus(status).Verdict; verdict != "Watching 2 of 4 clusters." || !testenv.ContainsAll(said,
		"journal is full", "edge has sent nothing for 1h", "Check the source eks", "clusters forget edge", "new has sent no event yet", "500 batches",
		"has a gap of 3m", "kubewitness fill", "privileged-pod cannot fire", "cluster prod ends in 3d", "Source eks cannot", "Sink slack cannot", "vault cannot") {
		t.Errorf("%s\n%s", verdict, said)
	}
	healthy := api.Status{Time: status.Time, Clusters: status.Clusters[3:], Vault: api.VaultStatus{State: api.VaultOff, Problem: "it is turned off"}}
	if got := report.NewStatus(healthy); !got.Fine || len(got.Attention) > 0 || len(got.Connect) > 0 {
		t.Errorf("a healthy daemon gives %+v", got)
	}
}

func TestStatusSaysWhatItCannotKnowAfterAnUpgrade(t *testing.T) {
	now := time.Now()
	status := api.Status{Time: now, Started: now.Add(-2 * time.Second), PolicyChanged: now, Clusters: []api.ClusterStatus{{Name: "prod"}}}
	got := report.NewStatus(status)
	if said := fmt.Sprint(got); !testenv.ContainsAll(said, "has just started", "Ask again") || strings.Contains(said, "forget") || len(got.Connect) > 0 {
		t.Errorf("just after the start: %s", said)
	}
	status.Clusters[0].LogStatus = api.LogStatus{LastEvent: now, LastBatch: now}
	if got := report.NewStatus(status); got.Fine || !testenv.ContainsAll(fmt.Sprint(got), "if each apiserver has the new audit policy", "check --policy") {
		t.Errorf("with events: %+v", got)
	}
	status.Clusters[0].Source = "eks"
	if got := report.NewStatus(status); !got.Fine {
		t.Errorf("a managed cluster's policy cannot be changed: %+v", got)
	}
}
