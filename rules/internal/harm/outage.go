package harm

import (
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Outage judges harm that a request explains. It goes by what is down, and not by what was written: a webhook
// is young, and its maker's own, when it breaks a whole cluster.
func (j *Judge) Outage(o *record.Outage, chain *record.Chain) record.Harm {
	origin, victim := chain.Origin(), o.Subject
	if origin == nil {
		return record.Harm{}
	}
	step := cause.WorkloadStep(chain)
	switch user := origin.Actor.User; {
	case o.Symptom == record.NodesCordoned && (kube.IsProvider(user) || kube.IsNodeAutoscaler(user)):
		return record.Harm{Harmless: record.Scaled, Reason: "the program that adds and removes nodes cordoned them"}
	case victim.Resource == "nodes":
		return record.Harm{}
	case victim.Namespace == "kube-system" && kube.ManagesAddOns(user):
		return record.Harm{Harmless: record.AddOn, Reason: addOnReason}
	case o.Symptom == record.NoEndpoints && step != nil && step.Request.IsChange() && j.isScaler(step.Request):
		return record.Harm{Harmless: record.Scaled, Reason: "the workload's scaler took it to zero"}
	}
	at := &record.Request{Time: origin.Time, Operation: &record.Operation{Resource: victim.Resource}, Namespace: victim.Namespace}
	life, namespace := j.Inventory.LifeOf(at, victim.Name), j.Inventory.LifeOfNamespace(at)
	isScratch := life.MadeBy(chain.Key) || namespace.MadeBy(chain.Key)
	if isScratch && !j.isProduction(victim.Namespace) {
		return record.Harm{Harmless: record.Scratch, Reason: "the same account had made it in the last two days", Age: record.Young, MadeByParty: true}
	}
	return record.Harm{}
}

func (j *Judge) isScaler(r *record.Request) bool {
	return r.Actor.Controller == kube.Autoscaler || kube.IsAutoscaler(r.Actor.User) || j.Inventory.IsScaler(r)
}
