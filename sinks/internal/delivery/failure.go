package delivery

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"
)

// Result is how an attempt ended.
type Result string

// The results, which are also the values of the metrics' result label.
const (
	// Sent means that the destination took the message.
	Sent Result = "sent"
	// Retry means that another try may well work.
	Retry Result = "retry"
	// Permanent means that a person must mend the set-up. The message is tried again until they have.
	Permanent Result = "permanent"
	// Dropped means that the message is given up.
	Dropped Result = "dropped"
)

// Failure is an error that says what to do next.
type Failure struct {
	Result Result
	After  time.Duration // The least wait before the next attempt.
	// Refused marks a failure that is worth another try, but that certainly had no effect.
	Refused bool
	Err     error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Misconfigured marks an error as Permanent.
func Misconfigured(err error) error { return &Failure{Result: Permanent, Err: err} }

// maxRetryAfter keeps a wild Retry-After from closing a route for good.
const maxRetryAfter = 15 * time.Minute

// Classify gives the Failure that an error holds. Any other error is worth another try.
func Classify(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return &Failure{Result: f.Result, After: min(f.After, maxRetryAfter), Refused: f.Refused, Err: err}
	}
	return &Failure{Result: Retry, Err: err}
}

// IsDropped reports whether err gives a message up.
func IsDropped(err error) bool { return err != nil && Classify(err).Result == Dropped }

// MayHaveArrived reports whether a call that failed may have taken effect all the same. That holds
// for every failure except a clear refusal and a connection that never opened.
func MayHaveArrived(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return false
	}
	f := Classify(err)
	return err != nil && f.Result == Retry && !f.Refused
}

// StatusError is an HTTP answer other than 2xx.
type StatusError struct {
	Code int
	Body string // its start; not part of the message, since a proxy may echo a secret URL
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("HTTP %d %s", e.Code, http.StatusText(e.Code))
}

// Refusal classifies an HTTP status.
func Refusal(code int, retryAfter, body string) *Failure {
	f := &Failure{Result: Permanent, Refused: code == http.StatusTooManyRequests, Err: &StatusError{code, body}}
	if code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout {
		f.Result = Retry
	}
	if seconds, err := strconv.ParseInt(retryAfter, 10, 32); err == nil {
		f.After = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(retryAfter); err == nil {
		f.After = time.Until(at)
	}
	return f
}
