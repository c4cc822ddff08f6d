// Package panics turns a panic into an error that keeps the stack, so that a bug can be logged and
// survived where it would otherwise end the process.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Error is a panic that was recovered. Whatever the panicking code was changing is half changed,
// and must be thrown away.
type Error struct {
	Value string // what was passed to panic
	Stack string // of the goroutine, as it panicked
}

func (e *Error) Error() string { return "panic: " + e.Value }

// Recover sets *err to an *Error if there is a panic. It must be deferred directly:
//
//	defer panics.Recover(&err)
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = &Error{Value: fmt.Sprint(value), Stack: string(debug.Stack())}
	}
}
