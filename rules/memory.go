package rules

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/sized"
)

// ShortOfMemory is the name under which Output.Evictions counts each shrinking that lost something.
const ShortOfMemory = "memory"

// Size estimates the bytes of the engine's state, beyond what every engine has. Its cost grows with the number of alerts and keys.
func (e *Engine) Size() int { return sized.Bytes(e.tables()) }

// HasLoudIncident reports whether people have been told of an incident that has neither recovered nor been closed.
func (e *Engine) HasLoudIncident() bool { return e.incidents.HasLoud() }

// ShrinkTo has the next entry end by forgetting what matters least, until Size is at most so many bytes. The engine asks for a tick.
//
// Neither the journal nor a snapshot holds this call, since an entry would wait behind the very backlog that fills the
// memory. The caller must store it, and repeat it at the same place if it reads the journal again.
func (e *Engine) ShrinkTo(bytes int) { e.shrinkTo = max(bytes, 1) }

// IsToShrink reports whether ShrinkTo has yet to take effect.
func (e *Engine) IsToShrink() bool { return e.shrinkTo != 0 }

func (e *Engine) tables() []sized.Table {
	recentDeletions := sized.Join(e.facts.Provisional(), e.correlator.Pending(), e.incidents.Loose())
	return slices.Concat([]sized.Table{recentDeletions}, e.facts.Tables(), e.correlator.Tables(), e.incidents.Tables(), e.labels.Tables())
}

func (e *Engine) shrink() {
	if e.IsToShrink() && sized.ShrinkTo(e.shrinkTo, e.tables, e.addEvictions) {
		e.addEvictions(ShortOfMemory, 1)
	}
	e.shrinkTo = 0
}
