package catalog

import (
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/daemon/internal/store/storetest"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestClustersOfOneNameStayApartAcrossReplicas(t *testing.T) {
	first := audit.ManagedCluster{Provider: audit.GKE, Account: "shop", Location: "europe-west1", Cluster: "prod"}
	second, vague := first, audit.ManagedCluster{Provider: audit.GKE, Cluster: "prod"}
	second.Location = "us-east1"
	elsewhere := audit.ManagedCluster{Provider: audit.EKS, Account: "1234", Cluster: "prod"}
	want := map[audit.ManagedCluster]string{first: "prod", vague: "prod", second: "prod_us-east1_shop", elsewhere: "prod_1234"}
	_, store := storetest.Open(t)
	for _, order := range [][]audit.ManagedCluster{{vague, first, second}, {elsewhere, second, vague, first}} {
		names := &Names{Store: store}
		for _, managed := range order {
			if got := must.Get(names.Of(t.Context(), managed)); got != want[managed] {
				t.Errorf("%+v is called %s, want %s", managed, got, want[managed])
			}
		}
	}
}
