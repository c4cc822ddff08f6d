package rules

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Check is what the live cluster said when it was asked about an object that an incident lost.
type Check struct {
	incident.Ref
	Asked  time.Time
	Exists bool
	// CreatedAt is that of the object that exists, and Volume is the one that it names if it is a claim.
	CreatedAt time.Time
	Volume    string
}

// CheckEntry is the journal message for some checks. A few hundred fit in one.
func CheckEntry(now time.Time, checks []Check) []byte {
	e := record.Entry{Arrived: record.At(now)}
	for _, c := range checks {
		check := record.Check{Object: record.ObjectKey(c.Resource, c.Namespace, c.Name), Asked: record.At(c.Asked)}
		if c.Exists {
			check.CreatedAt = record.At(c.CreatedAt)
		}
		if c.Volume != "" {
			check.Volume = record.MarkOf(c.Volume)
		}
		e.Checks = append(e.Checks, check)
	}
	return e.Encode()
}
