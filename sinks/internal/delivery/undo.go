package delivery

import (
	"context"
	"time"

	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// OutlookPatience is how long a message waits to say how much can be put back. The next one tries again.
const OutlookPatience = 500 * time.Millisecond

// Outlook says how much of an incident can be put back, or returns nil. It returns when its context ends.
type Outlook func(context.Context, *incident.Incident) *restore.Outlook

// Soon gives the outlook unless that would hold up a message. A nil Outlook gives none.
func (of Outlook) Soon(ctx context.Context, inc *incident.Incident) *restore.Outlook {
	if of == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, OutlookPatience)
	defer cancel()
	return of(ctx, inc)
}
