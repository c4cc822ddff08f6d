package silence

import (
	"context"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
)

// Change is a silence being added, being removed or expiring. The same expiry may be reported
// twice after a crash; Kind and the silence's ID identify it.
type Change struct {
	Kind    ChangeKind
	Silence Silence
	// By tells who made the change and when. For an expiry it holds only the time.
	By incident.Mark
}

// ChangeKind says what happened to a silence.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "added"
	Removed ChangeKind = "removed"
	Expired ChangeKind = "expired"
)

type callerKey struct{}

// WithCaller says who is behind the changes that are made with the returned context. The caller's
// name must come from a credential.
func WithCaller(ctx context.Context, caller incident.Mark) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

func callerOf(ctx context.Context, now time.Time) incident.Mark {
	caller, _ := ctx.Value(callerKey{}).(incident.Mark)
	caller.Time = now
	return caller
}
