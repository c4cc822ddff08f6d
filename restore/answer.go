package restore

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Answer is a plan as the admin API gives it.
type Answer struct {
	Advice    Advice    `json:"advice"`
	Manifests []Printed `json:"manifests"`
}

// Stream takes in an Answer one manifest at a time, since all of them can be hundreds of megabytes.
type Stream struct {
	Advice Advice
	Visit  func(Printed)
}

// DecodeFrom reads an Answer.
func (s *Stream) DecodeFrom(decoder *json.Decoder) error {
	for {
		token, err := decoder.Token()
		switch {
		case err != nil:
			return err
		case token == "advice":
			err = decoder.Decode(&s.Advice)
		case token == json.Delim('['):
			for err == nil && decoder.More() {
				var m Printed
				if err = decoder.Decode(&m); err == nil {
					s.Visit(m)
				}
			}
		case token == json.Delim('}'):
			return nil
		}
		if err != nil {
			return err
		}
	}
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

// Write adds the manifest to a stream for kubectl.
func (m Printed) Write(w io.Writer) { fmt.Fprintf(w, "---\n# %s\n%s", text.Plain(m.Comment), m.YAML) }

// WriteManifests writes those of a plan's manifests that are wanted, one at a time. Nil wants all.
func (p *Plan) WriteManifests(w io.Writer, wanted func(incident.Ref) bool) {
	for _, m := range p.Manifests {
		if wanted == nil || wanted(m.Ref()) {
			m.Printed().Write(w)
		}
	}
}

// InTwoRuns writes a line for a shell that applies what a restore command prints, its definitions first.
func InTwoRuns(command string) string {
	return command + " --definitions | kubectl apply -o yaml -f - | kubectl wait --for=condition=Established -f - && " + command + " | kubectl apply -f -"
}
