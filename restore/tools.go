package restore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
)

// The annotations by which Helm marks what it installs.
const (
	helmName      = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
)

// toolSet gathers advice on the deployment tools that owned lost objects. They hold the source of
// truth and can make Secrets too, so they are a better way back than a log.
type toolSet struct{ lines []string }

func (t *toolSet) add(o *object) {
	if line := adviceFor(o); line != "" && !slices.Contains(t.lines, line) {
		t.lines = append(t.lines, line)
	}
}

func (t *toolSet) advice() []string { return slices.Sorted(slices.Values(t.lines)) }

// adviceFor names the outermost tool that owned an object, since Flux installs through Helm.
func adviceFor(o *object) string {
	if o.last == nil {
		return ""
	}
	labels, annotations := o.last.Metadata.Labels, o.last.Metadata.Annotations
	for _, flux := range []struct{ prefix, kind string }{{"helm", "HelmRelease"}, {"kustomize", "Kustomization"}} {
		name, namespace := labels[flux.prefix+".toolkit.fluxcd.io/name"], labels[flux.prefix+".toolkit.fluxcd.io/namespace"]
		if name != "" {
			return fmt.Sprintf("Flux owned these objects, through %s %s/%s. If a commit removed them, revert it, and if the %[1]s is gone, make it again. Then run: flux reconcile %[4]s %[5]s -n %[6]s --with-source",
				flux.kind, namespace, name, strings.ToLower(flux.kind), text.Shell(name), text.Shell(namespace))
		}
	}
	// A tracking ID is APPLICATION:GROUP/KIND:NAMESPACE/NAME, with NAMESPACE_ before an application outside Argo CD's namespace.
	tracked, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	if application := cmp.Or(tracked, labels["argocd.argoproj.io/instance"]); application != "" {
		application = strings.Replace(application, "_", "/", 1)
		return fmt.Sprintf("Argo CD owned these objects, through Application %s. If a commit removed them, revert it, and if the Application is gone, make it again. Then run: argocd app sync %s",
			application, text.Shell(application))
	}
	if release := annotations[helmName]; release != "" {
		name, namespace := text.Shell(release), text.Shell(annotations[helmNamespace])
		return fmt.Sprintf("Helm owned these objects, as release %s. If `helm history %s -n %s` still shows it, use helm rollback. Otherwise run, with your chart and values: helm upgrade --install %[2]s CHART -n %[3]s --create-namespace",
			release, name, namespace)
	}
	return ""
}
