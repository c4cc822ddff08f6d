// Package outbox stands between the streams of revisions and a sink. It stores what each
// destination is owed, decides what goes next, and retries. The sink only makes the call.
//
// The outbox is not a queue of messages. It keeps one entry for each incident: the latest revision,
// and what each destination was last told. What is owed is the difference between the two, so any
// backlog comes down to one delivery for each incident. For example:
//
//	revision 1 arrives           #alerts was told nothing     News
//	revisions 2 to 9 arrive      #alerts was told revision 1  Updated, once
//	revision 10 says "stopped"   #alerts was told revision 9  StateChanged
//
// These always hold:
//   - A revision is stored here before the position in its stream moves past it.
//   - A delivery that fails delays no other incident, cluster or destination by more than one attempt.
//   - An entry that is given up while it owes news is logged and counted.
//   - The outbox's lock is never held while the sink is called.
//
// "Adding a sink" in docs/architecture.md lists the steps for a new sink. The webhook package is the
// shortest example.
package outbox

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

// Sink tells the outside world about incidents.
type Sink interface {
	// Send makes one attempt at a delivery. It is called for one delivery at a time for each
	// destination, and for several destinations at once. Its result decides what happens next:
	//
	//	nil                 The destination has been told d.Now.
	//	ErrNothingToSend    The same, though no call was needed.
	//	Later(t)            Nothing was tried, and the delivery comes again at t.
	//	a Dropped failure   The delivery is given up and counted.
	//	any other error     The delivery is tried again after a wait.
	Send(ctx context.Context, d *Delivery) error
}

// TellsOf says whether a sink tells of incidents or of alerts, and so what an entry stands for.
type TellsOf int

const (
	// Incidents reads the incident stream alone.
	Incidents TellsOf = iota
	// IncidentsWithAlerts also keeps each incident's alerts. If no revision of their incident comes,
	// a summary of the alerts stands in for it.
	IncidentsWithAlerts
	// Alerts makes an entry for each alert, whose incident is a summary of that one alert. The real
	// incidents are kept beside those, and go to no destination.
	Alerts
)

// Settings describe a sink to its outbox.
type Settings struct {
	// Name labels the sink's metrics and its positions in the streams, and Bucket holds its entries.
	Name, Bucket string
	TellsOf      TellsOf
	// Destinations names every channel, peer or URL. Route picks those that an incident should go to,
	// and must do no I/O. A destination that has been picked follows the incident to its end.
	Destinations []string
	Route        func(*incident.Incident) []string

	// Timeout bounds one call of Send.
	Timeout time.Duration
	// Gather is how long news waits, so that revisions which come together make one delivery.
	Gather time.Duration
	// Pace is the least time between two calls to one destination.
	Pace time.Duration
	// UpdatePace is the least time between two Updated deliveries of one entry to one destination.
	UpdatePace time.Duration
	// SharedPace is the least time between two deliveries that are not News, over all destinations.
	SharedPace time.Duration
	// Keep is how long a finished entry is kept after its last change.
	Keep time.Duration

	// Upgrade converts the records that the sink stored in format 1, before there was an outbox. It
	// gives them by key, and leaves out those that can go.
	Upgrade func(records map[string]state.Record) map[string]*StoredEntry
	// Beside, if it is set, runs for as long as the outbox is open.
	Beside func(context.Context, *Outbox)
}

// Outbox holds the entries of one sink.
type Outbox struct {
	env      delivery.Env
	settings Settings
	table    *state.Table
	maxBytes int

	mu           sync.Mutex // It is held while writing to the table.
	entries      map[string]*entry
	destinations map[string]*destination
	sharedTurn   time.Time // SharedPace allows nothing before this.
	silencesSeen uint64    // The generation of the silences that the entries were last checked against.
}

// poll is how often the outbox looks for something to do.
const poll = 200 * time.Millisecond

// Run delivers to a sink until ctx ends or the outbox's store fails.
func Run(ctx context.Context, env delivery.Env, settings Settings, sink Sink) error {
	// The table outlives ctx, to record how the last attempts went.
	tableCtx, closeTable := context.WithCancel(context.WithoutCancel(ctx))
	defer closeTable()
	keepTableOpen := context.AfterFunc(ctx, closeTable)
	o, err := open(tableCtx, env, settings)
	keepTableOpen()
	if err != nil {
		return err
	}
	var feeds []*delivery.Feed
	for _, stream := range o.streams() {
		feed, err := delivery.OpenFeed(ctx, env, settings.Name, stream)
		if err != nil {
			return err
		}
		feeds = append(feeds, feed)
	}
	env.Metrics.Opened(settings.Name)

	group, ctx := errgroup.WithContext(ctx)
	for _, feed := range feeds {
		group.Go(func() error { return feed.Read(ctx, o.accept) })
	}
	for _, to := range o.destinations {
		group.Go(func() error { return o.serve(ctx, to, sink) })
	}
	group.Go(func() error { return o.table.Keep(ctx, o.sweep) })
	group.Go(func() error { return o.followSilences(ctx) })
	group.Go(func() error { return o.reportPending(ctx, feeds) })
	if settings.Beside != nil {
		group.Go(func() error { settings.Beside(ctx, o); return nil })
	}
	return group.Wait()
}

func (o *Outbox) streams() []string {
	if o.settings.TellsOf == Incidents {
		return []string{o.env.IncidentStream}
	}
	return []string{o.env.IncidentStream, o.env.AlertStream}
}

func (o *Outbox) reportPending(ctx context.Context, feeds []*delivery.Feed) error {
	for ctx.Err() == nil {
		pending := o.pending(time.Now())
		for _, feed := range feeds {
			pending += feed.Unread()
		}
		o.env.Metrics.SetPending(o.settings.Name, pending)
		delivery.Sleep(ctx, time.Second)
	}
	return ctx.Err()
}
