package facts

import (
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/outage"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file hands on the outages that package outage has followed.

func (f *Facts) outageSurroundings() outage.Surroundings {
	return outage.Surroundings{Explain: f.resolver.Explain, Judge: f.judgeOutage, Tell: f.observeOutage, Evict: f.out.Evict}
}

func (f *Facts) judgeOutage(o *outage.Open) {
	o.Harm = f.common.harm(f.judge.Outage(&o.Outage, o.Chain))
	if origin := o.Chain.Origin(); origin != nil && origin.IsChange() && o.Symptom == record.NoEndpoints {
		o.RoutineDays = f.learnFromChange(origin).Days
	}
}

func (f *Facts) observeOutage(o *outage.Open, at record.Time) {
	name := o.Subject.Name
	if len(o.Nodes) > 0 {
		name = o.Nodes[0]
	}
	request := *o.Request
	request.Namespace = o.Subject.Namespace // A node's lease is in a namespace, but its outage is in none.
	f.observe(&Observation{
		Source: Outages, Request: &request, Time: at, Resource: o.Subject.Resource, Object: &record.Object{Name: name},
		Chain: o.Chain, Cascade: true, Cause: cause.First(o.Chain), Harm: o.Harm, Routine: Routine{Days: o.RoutineDays}, Details: &Details{Outage: new(o.Outage)},
	})
}
