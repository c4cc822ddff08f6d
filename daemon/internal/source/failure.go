package source

import (
	"context"
	"errors"
	"fmt"
	"net"
)

// Reason is the kind of a failure. It is a label of the errors metric.
type Reason string

// The reasons.
const (
	Denied      Reason = "denied"      // There are no credentials, or they lack a permission.
	Missing     Reason = "missing"     // The file, log group, subscription or topic does not exist.
	Throttled   Reason = "throttled"   // The provider asks for fewer calls.
	Unreachable Reason = "unreachable" // The provider does not answer.
	JournalDown Reason = "journal"     // The source works, but the journal cannot take its events.
	Expired     Reason = "expired"     // The provider removed messages before they were read.
	Other       Reason = "other"
)

var reasons = []Reason{Denied, Missing, Throttled, Unreachable, JournalDown, Expired, Other}

// Failure is an error that knows its reason. Its text tells a person what to mend.
type Failure struct {
	Reason Reason
	Err    error
}

// Fail makes a Failure. The format is that of fmt.Errorf.
func Fail(reason Reason, format string, args ...any) error {
	return &Failure{Reason: reason, Err: fmt.Errorf(format, args...)}
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// ReasonOf gives the reason of any error. Network errors need no Failure to count as Unreachable.
func ReasonOf(err error) Reason {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Reason
	}
	_, dialing := errors.AsType[*net.OpError](err)
	_, resolving := errors.AsType[*net.DNSError](err)
	if dialing || resolving || errors.Is(err, context.DeadlineExceeded) {
		return Unreachable
	}
	return Other
}
