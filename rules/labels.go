package rules

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// NamespaceLabels gives the journal messages for the labels and annotations that the live cluster,
// when asked, showed on some of its namespaces.
func (s *Set) NamespaceLabels(asked time.Time, namespaces []audit.Object) [][]byte {
	// Up to 8 KiB are kept of each namespace, so this many always fit in one message.
	const perEntry = 50
	var entries [][]byte
	for some := range slices.Chunk(namespaces, perEntry) {
		e := record.Entry{Arrived: record.At(asked)}
		for i := range some {
			e.NamespaceLabels = append(e.NamespaceLabels, s.index.Labels.OfNamespace(&some[i].Metadata))
		}
		entries = append(entries, e.Encode())
	}
	return entries
}

const annotationNotKept = "add its key to rules.namespaceAnnotations in the config; no other annotation is kept, since it could hold a secret"

// annotationMistakes finds where a rule reads a namespace annotation that would always be missing.
// Its exceptions after the first ownExceptions come from the config, which is checked apart.
func (c Config) annotationMistakes(rule *lang.Rule, ownExceptions int) []*lang.Error {
	var mistakes []*lang.Error
	if rule.Reads("event.namespaceAnnotations") && len(c.NamespaceAnnotations) == 0 {
		mistakes = append(mistakes, &lang.Error{Message: "it reads a namespace's annotation: " + annotationNotKept})
	}
	for i, e := range rule.Exceptions[:ownExceptions] {
		if message := c.exceptionAnnotationMistake(e); message != "" {
			mistakes = append(mistakes, &lang.Error{Path: fmt.Sprintf("exceptions[%d].namespaceAnnotations", i), Message: message})
		}
	}
	return mistakes
}

func (c Config) exceptionAnnotationMistake(e alert.Exception) string {
	for _, key := range slices.Sorted(maps.Keys(e.NamespaceAnnotations)) {
		if !c.KeepsAnnotation(key) {
			return fmt.Sprintf("%q would never match: %s", key, annotationNotKept)
		}
	}
	return ""
}
