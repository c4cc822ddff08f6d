package source_test

import (
	"testing"
	"testing/synctest"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/daemon/internal/source/sourcetest"
)

func TestTwoClustersOfOneNameStayApartAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := audit.ManagedCluster{Provider: audit.GKE, Account: "shop", Location: "europe-west1", Cluster: "prod"}
		second, vague := first, audit.ManagedCluster{Provider: audit.GKE, Cluster: "prod"}
		second.Location = "us-east1"
		want := map[audit.ManagedCluster]string{first: "prod", vague: "prod", second: "prod_us-east1_shop"}
		rig := sourcetest.New(t)
		for _, order := range [][]audit.ManagedCluster{{vague, first, second}, {second, vague, first}} {
			stop := rig.Start(countTo(0))
			synctest.Wait()
			for _, managed := range order {
				if got := rig.NameOf(managed); got != want[managed] {
					t.Errorf("%+v is called %s, want %s", managed, got, want[managed])
				}
			}
			stop()
		}
	})
}
