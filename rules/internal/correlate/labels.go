package correlate

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

// addNamespaceMetadata gives an alert, and the scope of its texts, the labels that its namespaces
// have now, which may have changed since its latest observation.
func (c *Correlator) addNamespaceMetadata(a *alert.Alert, scope *lang.Scope) {
	if c.out.NamespaceMetadata == nil {
		return
	}
	latest := *scope.Observation
	name := latest.NamespaceName()
	latest.NamespaceMetadata = new(c.out.NamespaceMetadata([]string{name})[name])
	scope.Observation = &latest

	a.NamespaceMetadata = c.out.NamespaceMetadata(a.Namespaces)
	var pairs []string
	for _, known := range a.NamespaceMetadata {
		for key, value := range known.Labels {
			pairs = append(pairs, key+"="+value)
		}
	}
	slices.Sort(pairs)
	scope.Alert.NamespaceLabels = slices.Compact(pairs)
}
