package restore

import (
	"fmt"
	"io"
	"iter"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Answer is a plan as the admin API gives it.
type Answer struct {
	Advice    Advice    `json:"advice"`
	Manifests []Printed `json:"manifests"`
}

// Printed is a manifest as text.
type Printed struct {
	incident.Ref
	Comment string `json:"comment"`
	YAML    string `json:"yaml"`
}

// Printed writes the manifest.
func (m Manifest) Printed() Printed {
	return Printed{m.Ref(), m.Comment, string(appendYAML(nil, m.build()))}
}

// Printed writes the plan's manifests, one at a time.
func (p *Plan) Printed() iter.Seq[Printed] {
	return func(yield func(Printed) bool) {
		for _, m := range p.Manifests {
			if !yield(m.Printed()) {
				return
			}
		}
	}
}

// WriteManifests writes a stream for kubectl.
func WriteManifests(w io.Writer, manifests iter.Seq[Printed]) {
	for m := range manifests {
		fmt.Fprintf(w, "---\n# %s\n%s", text.Plain(m.Comment), m.YAML)
	}
}

// InTwoRuns writes a line for a shell that applies what a restore command prints, its definitions first.
func InTwoRuns(command string) string {
	return command + " --definitions | kubectl apply -o yaml -f - | kubectl wait --for=condition=Established -f - && " + command + " | kubectl apply -f -"
}
