// Package audit reads Kubernetes audit events, in the shapes that apiservers, files and forwarders bring.
//
// It is a thin wrapper. The work is done by the packages under internal/product/auditlog, and the
// fields and methods of the types below are documented in its package event.
package audit

import (
	"context"
	"io"

	"github.com/kubewitness/kubewitness/internal/product/auditlog/decode"
	"github.com/kubewitness/kubewitness/internal/product/auditlog/event"
	"github.com/kubewitness/kubewitness/internal/product/auditlog/files"
	"github.com/kubewitness/kubewitness/internal/product/auditlog/unwrap"
)

// Stages of a request. Each is an event of its own.
const (
	StageRequestReceived  = event.StageRequestReceived
	StageResponseStarted  = event.StageResponseStarted
	StageResponseComplete = event.StageResponseComplete
	StagePanic            = event.StagePanic
)

type (
	// Event is one audit event. It, and every string and body in it, is valid only during the call
	// that hands it over: copy what you keep, and change nothing.
	Event = event.Event
	// Head holds the few fields that decide whether the rest of an event is worth reading.
	Head = event.Head
	// StatusCause is one of the reasons for which the apiserver refused a request.
	StatusCause = event.StatusCause
	// ManagedCluster is a cluster at EKS, GKE or AKS, as its provider's envelope names it.
	ManagedCluster = event.ManagedCluster
	// Body is a JSON value as the event had it, or empty. Of one above 256 KiB only the small members
	// remain, and each item of a list is cut down to an Object. A list is whole or absent, never short.
	Body = event.Body

	// Object is the part of a Kubernetes object, or of a list, that tells what was deleted and
	// what it belonged to. Body's method Object decodes it.
	Object = event.Object
	// Metadata is part of an object's metadata.
	Metadata = event.Metadata
	// Reference points at an owner, or at a volume's claim.
	Reference = event.Reference
	// Spec is part of an object's spec.
	Spec = event.Spec
	// Status is part of an object's status.
	Status = event.Status
	// Condition is one of an object's status conditions.
	Condition = event.Condition

	// Filter says whether an event is wanted. A nil Filter keeps all. Any other is not asked about
	// stage RequestReceived, which tells nothing that a later stage does not. Dropped events are still
	// validated and counted.
	Filter = event.Filter
	// Stats says what a read met.
	Stats = event.Stats
)

// ErrTooLarge marks input that passes a size limit.
var ErrTooLarge = event.ErrTooLarge

// Read calls emit for each wanted event in one request body, whatever its shape.
//
// A line or list item that is no readable event is skipped and counted. Read fails if a list is
// not valid JSON, if there is no event, EventList or empty list, if a limit is passed
// (ErrTooLarge) or if r fails. It may have emitted events by then.
//
// Read streams. It holds about 100 KiB while events are of ordinary size, and about 2 MiB at most
// whatever the number of events, plus up to three times the size of these two: a JSON string above
// 256 KiB (16 MiB at most), and what is kept of a huge list (some 400 bytes an item, 96 MiB at most).
func Read(r io.Reader, want Filter, emit func(*Event)) (Stats, error) {
	summary, err := unwrap.Read(r, decode.Options{Want: want, Emit: emit})
	return summary.Stats, err
}

// FileOptions adjusts ReadFiles.
type FileOptions struct {
	Stdin io.Reader // what the path "-" reads; os.Stdin if nil
	// Progress is told now and then, on emit's goroutine, how many bytes have been read. The
	// total is 0 if a pipe makes it unknown.
	Progress func(done, total int64)
}

// ReadFiles reads files, the files below directories, and standard input for "-". It calls want
// and convert from several goroutines at once, and emit from the caller's: in each file's order,
// with the files merged by time. A file that runs newest first is turned round.
//
// An event without a time takes that of its neighbour or of its file, and is counted in Stats.Undated.
// Damage in a file is skipped and counted. It is an error if there is no event at all, or none in
// a file that paths names and that is not empty.
func ReadFiles[T any](ctx context.Context, paths []string, o FileOptions, want Filter, convert func(*Event) (T, bool), emit func(T)) (Stats, error) {
	summary, err := files.Read(ctx, paths, files.Options{Stdin: o.Stdin, Progress: o.Progress}, want, convert, emit)
	return summary.Stats, err
}
