package restore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
)

// The annotations by which Helm marks what it installs.
const (
	helmName      = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
)

// tool is the Helm release, Argo CD Application or Flux object that owned an object. Such a tool holds the
// source of truth and can make Secrets too, so it is the better way back.
//
// But to go back to an earlier revision also deletes what the later one added. If that is a claim, its
// volume goes too. So the advice is always to go forward.
type tool struct{ kind, namespace, name string }

// The kinds of tool. Flux has two.
const helm, argo, fluxRelease, fluxKustomization = "release", "Application", "HelmRelease", "Kustomization"

// toolOf names the outermost tool that owned an object, since Flux installs through Helm.
func toolOf(o *object) (tool, bool) {
	if o.last == nil {
		return tool{}, false
	}
	metadata := o.last.inDetail().Metadata
	labels, annotations := metadata.Labels, metadata.Annotations
	for _, flux := range []struct{ prefix, kind string }{{"helm", fluxRelease}, {"kustomize", fluxKustomization}} {
		if name := labels[flux.prefix+".toolkit.fluxcd.io/name"]; name != "" {
			return tool{flux.kind, labels[flux.prefix+".toolkit.fluxcd.io/namespace"], name}, true
		}
	}
	// A tracking ID is APPLICATION:GROUP/KIND:NAMESPACE/NAME, with NAMESPACE_ before an application outside Argo CD's namespace.
	tracked, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	if application := cmp.Or(tracked, labels["argocd.argoproj.io/instance"]); application != "" {
		return tool{argo, "", strings.Replace(application, "_", "/", 1)}, true
	}
	return tool{helm, annotations[helmNamespace], annotations[helmName]}, annotations[helmName] != ""
}

// toolCalled gives the tool that an object of Argo CD or Flux is.
func toolCalled(k Key) (tool, bool) {
	switch kube.Qualified(k.Group, k.Resource.Name) {
	case "applications.argoproj.io":
		return tool{argo, "", k.Name}, true
	case "helmreleases.helm.toolkit.fluxcd.io":
		return tool{fluxRelease, k.Namespace, k.Name}, true
	case "kustomizations.kustomize.toolkit.fluxcd.io":
		return tool{fluxKustomization, k.Namespace, k.Name}, true
	}
	return tool{}, false
}

// helmRecordOf gives the release whose record a Secret is.
func helmRecordOf(k Key) (tool, bool) {
	release, isRecord := kube.HelmRelease(k.Name)
	if k.Resource != kube.Secrets || !isRecord {
		return tool{}, false
	}
	return tool{helm, k.Namespace, release}, true
}

// adviseOnTools says how to go back through each of the tools. all are the cluster's objects.
func adviseOnTools(tools map[tool]bool, all []*object) []string {
	liveClaims, installed, uninstalled := map[tool][]string{}, map[tool]bool{}, map[tool]bool{}
	deleted := map[tool]bool{}
	for _, o := range all {
		if t, ok := toolCalled(o.Key); ok {
			deleted[t] = o.deletion != nil
		}
		if t, ok := helmRecordOf(o.Key); ok {
			installed[t], uninstalled[t] = installed[t] || o.deletion == nil, true
		}
		if o.Resource != kube.Claims || o.deletion != nil {
			continue
		}
		if t, ok := toolOf(o); ok {
			liveClaims[t] = append(liveClaims[t], o.Name)
		}
	}
	advice := map[string]bool{}
	for t := range tools {
		advice[t.advice(liveClaims[t], deleted[t] || uninstalled[t] && !installed[t])] = true
	}
	return slices.Sorted(maps.Keys(advice))
}

func (t tool) advice(liveClaims []string, isGone bool) string {
	name, namespace := text.Shell(t.name), text.Shell(t.namespace)
	risk := "would delete any claim that was added in their place, and its data"
	if len(liveClaims) > 0 {
		risk += " (it now has " + text.List(liveClaims, 3) + ")"
	}
	remedy := "If a commit removed them, add them in git again: to revert the commit " + risk + ". If the " + t.kind + " is gone, make it again."
	if isGone {
		remedy = "That was deleted too: make it again, and it makes them."
	}
	switch {
	case t.kind == helm && isGone:
		return fmt.Sprintf("Helm owned these objects, as release %s, which is gone too. With the same chart and values, run: helm upgrade --install %s CHART -n %s --create-namespace",
			t.name, name, namespace)
	case t.kind == helm:
		return fmt.Sprintf("Helm owned these objects, as release %s. Do not roll it back: that %s. "+
			"Make sure that your chart and values give both these objects and all that is there now, and run: helm upgrade --install %s CHART -n %s --create-namespace",
			t.name, risk, name, namespace)
	case t.kind == argo:
		return fmt.Sprintf("Argo CD owned these objects, through Application %s. %s Then run: argocd app sync %s",
			t.name, remedy, name)
	}
	return fmt.Sprintf("Flux owned these objects, through %s %s/%s. %s Then run: flux reconcile %s %s -n %s --with-source",
		t.kind, t.namespace, t.name, remedy, strings.ToLower(t.kind), name, namespace)
}
