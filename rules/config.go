// Package rules turns audit events into alerts. A Matcher cuts events down to journal entries,
// and an Engine, which has no clock, I/O or goroutine, turns entries into alerts and history.
package rules

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/match"
)

// Config is the rules section of the config file.
type Config struct {
	// Files are rule files, or folders of them.
	Files []string `yaml:"files"`
	// Packs are the built-in rules that are off by default.
	Packs      []string            `yaml:"packs"`
	Overrides  map[string]Override `yaml:"overrides"`
	Exceptions []alert.Exception   `yaml:"exceptions"`
	// Routine turns on the learning of what is routine.
	Routine bool `yaml:"routine"`
	// Records are patterns for the custom resources whose deletion by a program is harmless, whoever makes them.
	Records []string `yaml:"records"`
	// Grace is how late an event may arrive and still be on time.
	Grace time.Duration `yaml:"grace"`
	// KubectlContexts names, for each cluster, the context that suggested kubectl commands use.
	KubectlContexts map[string]string `yaml:"kubectlContexts"`
	// NamespaceAnnotations are patterns for the keys of the namespace annotations that are kept. An
	// annotation can hold a secret, so none is kept unless it is named here.
	NamespaceAnnotations []string `yaml:"namespaceAnnotations"`
	// ControllerBodies makes it a shortfall if a policy leaves out the bodies of programs' writes to custom resources.
	ControllerBodies bool `yaml:"controllerBodies"`
}

// Override changes part of a rule.
type Override struct {
	Enabled    *bool         `yaml:"enabled"`
	Severity   string        `yaml:"severity"`
	Thresholds []Threshold   `yaml:"thresholds"`
	After      time.Duration `yaml:"after"`
	// Resources replaces the resources that the rule matches.
	Resources []string `yaml:"resources"`
	// Objects replaces the rule's list of objects.
	Objects []string `yaml:"objects"`
	// When adds conditions.
	When       []string          `yaml:"when"`
	Routine    *bool             `yaml:"routine"`
	Exceptions []alert.Exception `yaml:"exceptions"`
}

// Threshold is a count within a time.
type Threshold = lang.Threshold

// DefaultConfig has a grace just above the apiserver's default batch wait.
func DefaultConfig() Config {
	return Config{Routine: true, Grace: 35 * time.Second, Records: []string{
		"*reports.aquasecurity.github.io", "*reports.wgpolicyk8s.io", "*reports.*kyverno.io", "*reports.openreports.io", "updaterequests.kyverno.io",
		"datauploads.velero.io", "datadownloads.velero.io", "podvolume*.velero.io", "*requests.velero.io",
		"workflowtaskresults.argoproj.io", "analysisruns.argoproj.io", "certificaterequests.cert-manager.io", "orders.acme.cert-manager.io",
	}}
}

// KeepsAnnotation reports whether rules, exceptions, routes and silences can see a namespace annotation.
func (c Config) KeepsAnnotation(key string) bool {
	filter := match.NewLabelFilter(nil, c.NamespaceAnnotations)
	return filter.KeepsAnnotation(key)
}
