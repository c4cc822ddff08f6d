package outage

import (
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/sized"
)

// Tables lists the tables that grow with the input.
func (w *Watch) Tables() []sized.Table {
	return []sized.Table{
		sized.Of("outages", &w.Health, 170), sized.Of("outages", &w.Admitted, 60), sized.Of("outages", &w.WorkedAt, 30),
		{Bytes: len(w.Open) * 700, Worth: sized.Dear, Shrink: func() int { w.makeRoom(); return 0 }},
		{Name: "outages", Bytes: len(w.Nodes) * 130, Worth: sized.Dear, Shrink: w.forgetNodes},
	}
}

// forgetNodes drops all nodes, since with only some of them a few cordons could look like most.
func (w *Watch) forgetNodes() (dropped int) {
	dropped, w.Nodes, w.ReportsFrom = len(w.Nodes), nil, 0
	w.end(cordonKey, record.Gone, w.now)
	w.end(shutOutKey, record.Gone, w.now)
	return dropped
}
