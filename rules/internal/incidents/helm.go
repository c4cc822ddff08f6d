package incidents

import (
	"cmp"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// helmUninstall gives the release that was uninstalled, if the party did nothing but that. Helm deletes
// a release's Secrets last when it uninstalls, and first when an upgrade trims its history.
func helmUninstall(objects []object) (release incident.Ref) {
	var secretDeleted, lastDeleted record.Time
	for _, o := range objects {
		if o.chain.Origin() != nil {
			continue
		}
		name, isHistory := kube.HelmRelease(o.name)
		switch {
		case !strings.HasPrefix(strings.ToLower(o.request.Actor.Agent), "helm"):
			return incident.Ref{}
		case !isHistory || o.request.Resource != "secrets":
			lastDeleted = max(lastDeleted, o.time)
			continue
		}
		this := incident.Ref{Namespace: o.namespace(), Name: name}
		release = cmp.Or(release, this)
		if release != this {
			return incident.Ref{}
		}
		secretDeleted = max(secretDeleted, o.time)
	}
	if lastDeleted == 0 || secretDeleted < lastDeleted {
		return incident.Ref{}
	}
	return release
}
