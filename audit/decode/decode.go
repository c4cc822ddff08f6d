// Package decode reads audit events as an apiserver writes them: an EventList from its webhook, or
// one event a line from its log file.
//
// It is strict, in that it guesses nothing. An item of a list is an event or it is skipped, and is
// never searched for other events. What always holds:
//
//   - One bad event costs only itself, and a body that is too deep or too long costs only that body.
//   - An event that the filter drops is validated and counted, and allocates no memory.
//   - An event is valid only until the next one is decoded, or its input is read on, because they share memory.
//
// Package unwrap hands this package all that looks like an apiserver's output, and also uses it to
// decode the events that it finds inside wrappers.
package decode

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/internal/text"
)

// DefaultMaxString is the longest JSON string that is decoded, unless Options says otherwise.
const DefaultMaxString = 16 << 20

// Options says which events a caller wants, and how much of them.
type Options struct {
	Want audit.Filter
	// Emit is called for each wanted event.
	Emit func(*audit.Event)
	// Seen, if set, is told the time and the envelope's cluster of every event, wanted or not, before Emit is called.
	Seen func(time.Time, *audit.ManagedCluster)
	// MaxString is the longest JSON string that is decoded. It is DefaultMaxString if zero.
	MaxString int
	// MaxBody is the largest list that is kept whole. It is 256 KiB if zero.
	MaxBody int
	// BeforeLarge, if set, is called before an object of over 512 KiB is taken into memory. It may
	// wait for room, and may make the input fail.
	BeforeLarge func()
	// DefaultTime, if set, makes sure that every event has a time. One without takes the time of
	// the event before it, or DefaultTime if there was none.
	DefaultTime time.Time
}

// Summary says what a read met.
type Summary struct {
	audit.Stats
	// ManagedClusters has the events of each cluster that an envelope named, wanted or not. The zero
	// ManagedCluster has those that came in no such envelope.
	ManagedClusters map[audit.ManagedCluster]Activity
}

// Activity is what one cluster's events add up to.
type Activity struct {
	Events int
	Latest time.Time
}

// Add adds another read's summary to s.
func (s *Summary) Add(more Summary) {
	audit.AddStats(&s.Stats, more.Stats)
	for managed, activity := range more.ManagedClusters {
		s.addActivity(managed, activity)
	}
}

func (s *Summary) addActivity(managed audit.ManagedCluster, more Activity) {
	if more.Events == 0 {
		return
	}
	if s.ManagedClusters == nil {
		s.ManagedClusters = map[audit.ManagedCluster]Activity{}
	}
	sum := s.ManagedClusters[managed]
	sum.Events += more.Events
	if more.Latest.After(sum.Latest) {
		sum.Latest = more.Latest
	}
	s.ManagedClusters[managed] = sum
}

// Decoder decodes, counts and emits the events of one input. It is for one goroutine.
type Decoder struct {
	// Line and Item say where the event in hand is, for the report of a skip. Item counts the
	// items of a list from 1, and is 0 outside a list.
	Line, Item int
	// Recent is the last time that was met in the input.
	Recent time.Time

	options Options
	summary Summary
	// Events come in runs from one managed cluster. A run is added to the summary when it ends.
	managed audit.ManagedCluster
	run     Activity
	*scratch
}

// scratch is the memory that one decoder leaves to the next.
type scratch struct {
	wire    wire
	ordered ordered
	inHand  *wire // the one that event was filled from
	event   audit.Event
	lazy    lazyFields
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// New returns a decoder, which must be closed.
func New(o Options) *Decoder {
	o.MaxString = cmp.Or(o.MaxString, DefaultMaxString)
	o.MaxBody = cmp.Or(o.MaxBody, jsonwalk.MaxWhole)
	return &Decoder{options: o, scratch: scratches.Get().(*scratch)}
}

// Close gives up the decoder's memory, and returns what it has met.
func (d *Decoder) Close() Summary {
	d.event, d.ordered.wire, d.ordered.views = audit.Event{}, wire{}, audit.Views{} // They may point into a huge input.
	scratches.Put(d.scratch)
	d.scratch = nil
	d.summary.addActivity(d.managed, d.run)
	return d.summary
}

// Stats returns what the decoder has met so far.
func (d *Decoder) Stats() *audit.Stats { return &d.summary.Stats }

// MaxString is the longest JSON string that the decoder takes.
func (d *Decoder) MaxString() int { return d.options.MaxString }

// The errors of Decode for valid JSON that is no event.
var (
	ErrNoEvent = errors.New("not an audit event")
	errNoVerb  = errors.New("an event without a verb")
)

// Decode decodes one event, which the caller may amend and must then pass to Deliver or drop.
// If the event was too large to take whole, raw lacks its bodies and they come apart.
func (d *Decoder) Decode(raw []byte, apart Bodies) (*audit.Event, error) {
	w := &d.ordered.wire
	if len(raw) == 0 || d.ordered.read(raw) != len(raw) {
		w, d.ordered.views = &d.wire, audit.Views{}
		if err := w.decode(raw); err != nil {
			return nil, err
		}
	}
	e, err := d.eventOf(w)
	if err != nil {
		return nil, err
	}
	if apart.Request != nil || apart.Response != nil {
		e.Request, e.Response = apart.Request, apart.Response
	}
	e.Shrunk = e.Shrunk || apart.Shrunk
	return e, nil
}

// DecodeOrdered is Decode for a sound event in the apiserver's own form. For anything else it gives nil, and costs little.
func (d *Decoder) DecodeOrdered(raw []byte) *audit.Event {
	if len(raw) == 0 || d.ordered.read(raw) != len(raw) {
		return nil
	}
	if e, err := d.eventOf(&d.ordered.wire); err == nil {
		return e
	}
	return nil
}

func (d *Decoder) eventOf(w *wire) (*audit.Event, error) {
	switch {
	case w.isEvent():
		d.inHand = w
		return &d.event, w.fill(&d.event)
	case len(w.AuditID.b)+len(w.RequestURI.b) > 0:
		return nil, errNoVerb
	}
	return nil, ErrNoEvent
}

// Deliver counts the event that Decode has just returned, and emits it if it is wanted.
func (d *Decoder) Deliver(e *audit.Event) {
	d.count(e.Time, &e.ManagedCluster)
	if e.Time.IsZero() {
		d.summary.Undated++
		if !d.options.DefaultTime.IsZero() {
			e.Time = cmp.Or(d.Recent, d.options.DefaultTime)
		}
	}
	if e.Received.IsZero() {
		e.Received = e.Time
	}
	if want := d.options.Want; want == nil || e.Stage != audit.StageRequestReceived && want(&e.Head) {
		d.lazy.fill(e, d.inHand)
		e.Views = &d.ordered.views
		d.options.Emit(e)
	}
}

func (d *Decoder) count(t time.Time, managed *audit.ManagedCluster) {
	if *managed != d.managed {
		d.summary.addActivity(d.managed, d.run)
		d.managed, d.run = *managed, Activity{}
	}
	d.summary.Events++
	d.run.Events++
	if t.After(d.run.Latest) {
		d.run.Latest = t
		if t.After(d.summary.Latest) {
			d.summary.Latest = t
		}
	}
	if !t.IsZero() {
		d.Recent = t
	}
	if d.options.Seen != nil {
		d.options.Seen(t, managed)
	}
}

// Skip counts the line or list item in hand as unreadable.
func (d *Decoder) Skip(reason string) {
	d.summary.Skipped++
	if d.summary.FirstSkip == "" {
		d.summary.FirstSkip = d.Position() + ": " + text.Plain(text.Cut(reason, 200))
	}
}

// Position words Line and Item for people.
func (d *Decoder) Position() string {
	if d.Item > 0 {
		return fmt.Sprintf("line %d, item %d", d.Line, d.Item)
	}
	return fmt.Sprintf("line %d", d.Line)
}
