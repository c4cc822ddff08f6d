package config

import (
	"errors"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// Route picks incidents. It takes those that meet every condition that is given. In each value but a
// severity, * stands for any run of characters.
type Route struct {
	Clusters   []string         `yaml:"clusters"`
	Rules      []string         `yaml:"rules"`
	Severities []alert.Severity `yaml:"severities"`
	// One of the incident's namespaces must meet all three of these.
	Namespaces           []string          `yaml:"namespaces"`
	NamespaceLabels      map[string]string `yaml:"namespaceLabels"`
	NamespaceAnnotations map[string]string `yaml:"namespaceAnnotations"`
}

func (c *Config) checkRoute(path string, r Route) error {
	errs := []error{c.checkSeverities(path+".severities", r.Severities)}
	for _, key := range slices.Sorted(maps.Keys(r.NamespaceAnnotations)) {
		if !c.Rules.KeepsAnnotation(key) {
			errs = append(errs, c.doc.Errorf(path+".namespaceAnnotations."+key,
				"this annotation is not kept, so the route would never match; list it under rules.namespaceAnnotations"))
		}
	}
	return errors.Join(errs...)
}
