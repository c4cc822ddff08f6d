package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	maxBatch    = 256
	callTimeout = 5 * time.Second
)

// Revision is one message of a stream. Exactly one of Alert and Incident is set.
type Revision struct {
	Alert    *alert.Alert
	Incident *incident.Incident
	// Past marks something that ended long ago. It may finish what the sink knows of, but is no news.
	Past bool
}

// decode reads a message of either stream. It also gives a name that all revisions of the same
// alert or incident share.
func decode(data []byte) (rev Revision, name string, err error) {
	var head struct {
		Schema  string `json:"schema"`
		Cluster string `json:"cluster"`
		ID      string `json:"id"`
	}
	err = json.Unmarshal(data, &head)
	switch {
	case err != nil:
	case head.ID == "":
		err = errors.New("it has no ID")
	case head.Schema == alert.Schema:
		err = json.Unmarshal(data, &rev.Alert)
	case head.Schema == incident.Schema:
		err = json.Unmarshal(data, &rev.Incident)
	default:
		err = fmt.Errorf("its schema is %.80q", head.Schema)
	}
	return rev, head.Cluster + "/" + head.ID, err
}

func (r Revision) ended() bool {
	if r.Alert != nil {
		return r.Alert.Status == alert.Resolved
	}
	return r.Incident.State != incident.Ongoing || r.Incident.MergedInto != ""
}

// Feed reads one stream for one sink. Its position is a durable consumer, which moves only past
// revisions that the sink has accepted, so nothing is ever held in memory alone.
type Feed struct {
	env          Env
	sink, stream string
	consumer     jetstream.Consumer
	// Revisions that were stored before oldBefore are old; see backlog.
	oldBefore time.Time

	last   jetstream.SequencePair
	unread atomic.Int64
}

// OpenFeed finds the sink's position in a stream. A new sink starts at the stream's beginning.
func OpenFeed(ctx context.Context, env Env, sink, stream string) (*Feed, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	consumer, err := env.JS.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{
		Durable:       "sink-" + sink,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       5 * time.Second, // What a killed replica had in hand comes round this soon.
		MaxAckPending: 2 * maxBatch,
	})
	if err != nil {
		return nil, fmt.Errorf("opening a consumer on stream %s: %w", stream, err)
	}
	info := consumer.CachedInfo()
	f := &Feed{env: env, sink: sink, stream: stream, consumer: consumer, oldBefore: oldBefore(info.Created, time.Now())}
	f.last = jetstream.SequencePair{Consumer: info.Delivered.Consumer, Stream: info.Delivered.Stream}
	f.unread.Store(int64(info.NumPending))
	return f, nil
}

// Unread counts the revisions that the stream has yet to hand over.
func (f *Feed) Unread() int { return int(f.unread.Load()) }

// Read hands revisions to accept until ctx ends or something fails. When accept returns nil they
// are the sink's for good. A revision may come twice, or after a later one.
func (f *Feed) Read(ctx context.Context, accept func(context.Context, []Revision) error) error {
	old, err := f.scanBacklog(ctx)
	if err != nil {
		return fmt.Errorf("looking ahead in stream %s: %w", f.stream, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	messages := make(chan jetstream.Msg, maxBatch)
	// A consumer that vanished while the connection was down says nothing; only its silence tells.
	unheard := make(chan error, 1)
	onError := jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
		if errors.Is(err, jetstream.ErrNoHeartbeat) {
			select {
			case unheard <- err:
			default:
			}
		}
	})
	reading, err := f.consumer.Consume(func(m jetstream.Msg) {
		select {
		case messages <- m:
		case <-ctx.Done():
		}
	}, jetstream.PullMaxMessages(maxBatch), jetstream.PullExpiry(10*time.Second), onError)
	if err != nil {
		return err
	}
	closed := reading.Closed()
	defer func() {
		// Until the server knows, it would send here what the next replica should have at once.
		cancel()
		reading.Stop()
		select {
		case <-closed:
			_ = f.env.JS.Conn().FlushTimeout(time.Second) // Failing that, it comes round after AckWait.
		case <-time.After(time.Second):
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-closed:
			return errors.New("the stream's consumer was closed")
		case err := <-unheard:
			return err
		case m := <-messages:
			batch := []jetstream.Msg{m}
			for range len(messages) {
				batch = append(batch, <-messages)
			}
			revisions, err := f.revisions(batch, old)
			if err != nil {
				return err
			}
			if err := accept(ctx, revisions); err != nil {
				return err
			}
			for _, m := range batch {
				_ = m.Ack() // If it is lost the revision comes again, which does no harm.
			}
		}
	}
}

func (f *Feed) revisions(messages []jetstream.Msg, old backlog) ([]Revision, error) {
	var list []Revision
	for _, m := range messages {
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		f.advance(meta)
		rev, name, err := decode(m.Data())
		if err != nil {
			f.env.Metrics.Count(f.sink, Dropped, 1)
			f.env.Log.Error("skipped a message that is no revision", "stream", f.stream, "sequence", meta.Sequence.Stream, "error", err)
			continue
		}
		if meta.Sequence.Stream < old[name] {
			continue
		}
		rev.Past = meta.Sequence.Stream == old[name] && rev.ended()
		list = append(list, rev)
	}
	return list, nil
}

// advance also notices revisions that the stream lost, to its limits or to damage, before this sink
// had read them. A gap counts once, since a repaired stream skips more numbers than it has lost.
func (f *Feed) advance(meta *jetstream.MsgMetadata) {
	at := meta.Sequence
	if f.last.Consumer > 0 && at.Consumer == f.last.Consumer+1 && at.Stream > f.last.Stream+1 {
		f.env.Metrics.Count(f.sink, Dropped, 1)
		f.env.Log.Error("the stream lost revisions before they were read", "stream", f.stream, "atMost", at.Stream-f.last.Stream-1)
	}
	f.last = jetstream.SequencePair{Consumer: at.Consumer, Stream: max(at.Stream, f.last.Stream)}
	f.unread.Store(int64(meta.NumPending))
}
