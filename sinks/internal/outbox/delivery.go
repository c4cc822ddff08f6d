package outbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// View is an entry as it stood at one moment. What it points to must not be changed.
type View struct {
	Key string
	// Incident's Silenced field names the silence that covers it now, if any.
	Incident *incident.Incident
	// Summary is set if Incident is only a summary of Alerts.
	Summary bool
	// Alerts has the weightiest first. It is empty if the sink tells of Incidents alone.
	Alerts []*alert.Alert
	// Successor took over a merged incident. It is nil until its first revision has been read.
	Successor *incident.Incident
}

// Look gives the entry with this key.
func (o *Outbox) Look(key string) (View, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	e := o.entries[key]
	if e == nil {
		return View{}, ErrUnknown
	}
	return o.view(e), nil
}

func (o *Outbox) view(e *entry) View {
	inc := *e.incident
	inc.Silenced = e.silenced
	v := View{Key: e.key, Incident: &inc, Summary: e.summary, Alerts: e.alerts}
	if next := o.successor(e); next != nil {
		v.Successor = next.incident
	}
	return v
}

// Delivery asks a sink to bring one destination up to date about one incident. It is valid for one
// call of Send.
type Delivery struct {
	View
	To     string
	Reason Reason
	// Told is what the destination was last told, and Now is what it will have been told if Send
	// succeeds. A sink that tells only a part changes Now, and is called again for the rest.
	Told, Now Status
	// ToldElsewhere is set if another destination has had the incident's latest news.
	ToldElsewhere bool
	// Unsure is an earlier call that may or may not have arrived. It can no longer be under way. A
	// sink that learns that it did not arrive sets this to nil.
	Unsure *Attempt

	outbox   *Outbox
	entry    *entry
	progress *progress

	memo       json.RawMessage
	followUpAt time.Time
	claimed    *Attempt
	included   []*Delivery
	arrived    bool
}

// Attempt is a call that has been claimed.
type Attempt struct {
	// Token is unique to the call. A sink puts it in the message, to find that again.
	Token string
	// The call began at At, and can have no effect after Until.
	At, Until time.Time
	// Now is what the destination has been told if the call arrived.
	Now Status
	// included is the same for the other entries that the call told of, by key.
	included map[string]Status
}

// ErrNothingToSend is Send's result for a change that the destination need not hear of.
var ErrNothingToSend = errors.New("there is nothing to send")

type laterError struct{ at time.Time }

func (*laterError) Error() string { return "the delivery was put off" }

// Later is Send's result for a delivery that should wait, with those that it includes, until a given time.
func Later(at time.Time) error { return &laterError{at} }

// Recall decodes into memo what the sink last asked to be remembered about this incident and
// destination. If there is nothing, or it cannot be read, the sink starts from an empty memo.
func (d *Delivery) Recall(memo any) {
	if len(d.memo) == 0 {
		return
	}
	if err := json.Unmarshal(d.memo, memo); err != nil {
		d.outbox.env.Log.Error("left out a stored memo that cannot be read", "key", d.Key, "error", err)
	}
}

// Remember replaces the memo, which must be a struct that encodes as JSON. It is stored when Send
// returns, whatever the result.
func (d *Delivery) Remember(memo any) {
	data, err := json.Marshal(memo)
	if err != nil {
		d.outbox.env.Log.Error("a memo cannot be stored", "key", d.Key, "error", err)
		return
	}
	d.memo = data
}

// FollowUpAt asks, if Send succeeds, for another delivery at that time, though nothing has changed.
// After a restart it comes at once.
func (d *Delivery) FollowUpAt(at time.Time) { d.followUpAt = at }

// Others gives up to limit more deliveries that are ready for the same destination, the most urgent
// first. None of them is Unsure.
func (d *Delivery) Others(limit int) []*Delivery {
	o := d.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	to := o.destinations[d.To]
	ready := slices.DeleteFunc(o.ready(to, time.Now()), func(c candidate) bool {
		return c.entry == d.entry || c.progress.attempt != nil
	})
	slices.SortFunc(ready, to.compare)
	var list []*Delivery
	for _, c := range ready[:min(len(ready), limit)] {
		list = append(list, o.newDelivery(to, c))
	}
	return list
}

// Include says that this call tells of some of the Others too. They share its result.
func (d *Delivery) Include(others ...*Delivery) { d.included = append(d.included, others...) }

// Save stores the memos before a call is made, for a sink that must not lose them in a crash.
func (d *Delivery) Save(ctx context.Context) error {
	o := d.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, one := range d.all() {
		if !one.current() || bytes.Equal(one.progress.memo, one.memo) {
			continue
		}
		one.progress.memo = one.memo
		if err := o.save(ctx, one.entry); err != nil {
			return err
		}
	}
	return nil
}

// settle is how long after we stop waiting a destination might still act on a call.
const settle = 5 * time.Second

// NewAttempt describes a call that is about to be made, and that ends with ctx.
func NewAttempt(ctx context.Context) *Attempt {
	deadline, _ := ctx.Deadline()
	return &Attempt{Token: rand.Text(), At: time.Now(), Until: deadline.Add(settle)}
}

// Claim stores, with the memo, that a call is about to be made, and gives its token. Only one replica
// can claim a call. If its outcome is never learnt, the next delivery has it as Unsure. Set Now and
// call Include first.
func (d *Delivery) Claim(ctx context.Context) (token string, err error) {
	o := d.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if !d.current() {
		return "", ErrNothingToSend
	}
	d.claimed = NewAttempt(ctx)
	d.claimed.Now, d.claimed.included = d.Now, map[string]Status{}
	for _, other := range d.included {
		d.claimed.included[other.Key] = other.Now
	}
	d.progress.attempt, d.progress.memo = d.claimed, d.memo
	return d.claimed.Token, o.save(ctx, d.entry)
}

// Arrived says that the Unsure call did arrive. Send should then return nil without another call.
func (d *Delivery) Arrived() { d.Now, d.arrived = d.Unsure.Now, true }

func (d *Delivery) all() []*Delivery { return append([]*Delivery{d}, d.included...) }

// current is false if the entry was forgotten, or routed afresh, while the sink had the delivery.
func (d *Delivery) current() bool {
	return d.outbox.entries[d.Key] == d.entry && d.entry.progress[d.To] == d.progress
}

func (o *Outbox) newDelivery(to *destination, c candidate) *Delivery {
	d := &Delivery{
		View: o.view(c.entry), To: to.name, Reason: c.reason, Told: c.progress.told, Now: o.status(c.entry, c.progress),
		Unsure: c.progress.attempt, outbox: o, entry: c.entry, progress: c.progress, memo: c.progress.memo,
	}
	for name, other := range c.entry.progress {
		d.ToldElsewhere = d.ToldElsewhere || name != to.name && other.told.News == c.entry.news
	}
	return d
}
