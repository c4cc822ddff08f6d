package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	fastjson "github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A full stream drops its oldest messages, whatever they are. The revisions of one busy incident would
// so push out every other cluster's incidents. A keeper therefore makes room before the stream is full:
//
//  1. Superseded revisions go first, the oldest first.
//  2. If that is not enough, the cluster that takes the most room loses its oldest, of the severity
//     that takes the most room there. A cluster within its equal share thus loses nothing.
//
// A keeper remembers nothing, and reads the stream anew for each round. Replicas that make room at
// the same time choose the same messages, and to remove one twice does no harm.

// These are in 64ths of a stream's limit.
const (
	// A round starts above roundAbove, and leaves roundLeaves.
	roundAbove, roundLeaves = 56, 48
	// Above waitAbove, writers wait for the round. They look at the size each time that they have written one 64th.
	waitAbove = 60
	// The newest messages are left alone, since the sinks may have yet to read them.
	newestKept = 4
)

// messageOverhead is about what headers and NATS's own framing add to a message.
const messageOverhead = 200

// maxWaitForRoom bounds a writer's wait. After that it writes, and the stream's own limit decides.
const maxWaitForRoom = 10 * time.Second

// keeper makes room in one stream.
type keeper struct {
	stream string
	// holds names what the stream holds, for metrics and the log.
	holds string
	// revisionOf gives the ID of which a message is a revision. It is nil if messages do not supersede each other.
	revisionOf func(*message) string
	// noteRemovals, unless it is nil, is called when latest revisions have gone.
	noteRemovals func(context.Context, *Store) error

	wake chan struct{}
	// able is set while KeepRoom runs, unless its last round has failed.
	able atomic.Bool
	// step is a 64th of the limit, and written is how many bytes were written since the size was looked at.
	step, written atomic.Int64
}

func (s *Store) newKeepers() map[string]*keeper {
	keepers := map[string]*keeper{}
	for _, k := range []*keeper{
		{stream: AlertStream, holds: "alerts", noteRemovals: s.alertIndex.noteRemovals,
			revisionOf: func(m *message) string { return m.header.Get(idHeader) }},
		{stream: IncidentStream, holds: "incidents", noteRemovals: s.incidentIndex.noteRemovals, revisionOf: incidentID},
		{stream: objectStream, holds: "objects"},
	} {
		k.wake = make(chan struct{}, 1)
		keepers[k.stream] = k
	}
	return keepers
}

func incidentID(m *message) string {
	var in struct {
		ID string `json:"id"`
	}
	_ = fastjson.Unmarshal(m.data, &in) // What cannot be read has no ID, and is superseded by the next such.
	return strings.Clone(in.ID)
}

// RoomReports is told what KeepRoom does.
type RoomReports struct {
	// PushedOut is told how many of a cluster's latest revisions, or blocks of objects, have gone before their time.
	PushedOut func(cluster, what string, n int)
	Failed    func(error)
}

// KeepRoom keeps room in the streams of alerts, incidents and their objects, until ctx ends.
func (s *Store) KeepRoom(ctx context.Context, reports RoomReports) {
	var keeping sync.WaitGroup
	for _, k := range s.keepers {
		keeping.Go(func() { k.run(ctx, s, reports) })
	}
	keeping.Wait()
}

func (k *keeper) run(ctx context.Context, s *Store, reports RoomReports) {
	const pauseAfterFailure = 10 * time.Second
	k.able.Store(true)
	defer k.able.Store(false)
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.wake:
		}
		err := k.round(ctx, s, reports)
		k.able.Store(err == nil)
		if err != nil && ctx.Err() == nil {
			reports.Failed(fmt.Errorf("making room in %s: %w", k.stream, err))
			select {
			case <-ctx.Done():
			case <-time.After(pauseAfterFailure):
			}
		}
	}
}

// admit returns when some of the messages may be written, and says how many: at least one, and no more
// than make a step.
func (k *keeper) admit(ctx context.Context, s *Store, messages []*nats.Msg) (n int, err error) {
	var bytes int64
	for step := k.step.Load(); n == 0 || n < len(messages) && bytes < step; n++ {
		bytes += int64(len(messages[n].Data) + messageOverhead)
	}
	if k.written.Add(bytes) < k.step.Load() {
		return n, nil
	}
	return n, k.awaitRoom(ctx, s)
}

func (k *keeper) awaitRoom(ctx context.Context, s *Store) error {
	defer k.written.Store(0)
	for deadline := time.Now().Add(maxWaitForRoom); ; {
		used, step, err := k.measure(ctx, s)
		if err != nil {
			return err
		}
		if used > roundAbove*step {
			signal(k.wake)
		}
		if used <= waitAbove*step || !k.able.Load() || time.Now().After(deadline) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// measure asks for the limit too, since the stream may have had to make do with less than was configured.
func (k *keeper) measure(ctx context.Context, s *Store) (used, step int64, err error) {
	info, err := s.info(ctx, k.stream, "")
	if err != nil {
		return 0, 0, err
	}
	k.step.Store(info.Config.MaxBytes / 64)
	return int64(info.State.Bytes), info.Config.MaxBytes / 64, nil
}

func (k *keeper) round(ctx context.Context, s *Store, reports RoomReports) error {
	used, step, err := k.measure(ctx, s)
	if err != nil || used <= roundAbove*step {
		return err
	}
	l, err := k.readLedger(ctx, s)
	if err != nil {
		return err
	}
	// The ledger's sizes are estimates, so it works with shares of its own total.
	share := func(bytes int64) int64 { return int64(float64(l.total) * float64(bytes) / float64(used)) }
	l.spareNewest(share(newestKept * step))
	wanted := share(used - roundLeaves*step)

	// No superseded revision may outlast the latest, or it would be taken for that. So these go first.
	wanted -= l.chooseSuperseded(wanted)
	if err := l.removeChosen(ctx, s, k.stream); err != nil {
		return err
	}
	pushedOut := l.chooseFromLargest(wanted)
	err = l.removeChosen(ctx, s, k.stream)
	for cluster, n := range pushedOut {
		reports.PushedOut(cluster, k.holds, n)
	}
	if k.noteRemovals != nil && len(pushedOut) > 0 {
		err = errors.Join(err, k.noteRemovals(ctx, s))
	}
	return err
}

// ledger lists a stream's messages, oldest first.
type ledger struct {
	lines []ledgerLine
	total int64
	// removable is how many of the lines, from the first, may be chosen.
	removable int
}

type ledgerLine struct {
	seq                       uint64
	subject                   *ledgerSubject
	bytes                     int32
	superseded, chosen, freed bool
}

type ledgerSubject struct{ name, cluster, severity string }

func (k *keeper) readLedger(ctx context.Context, s *Store) (*ledger, error) {
	l, subjects, latest := &ledger{}, map[string]*ledgerSubject{}, map[revisionKey]int{}
	err := s.scan(ctx, k.stream, ">", 1, math.MaxInt64, func(m *message) error {
		subject := subjects[m.subject]
		if subject == nil {
			name := strings.Clone(m.subject)
			subject = &ledgerSubject{name: name, cluster: clusterOf(name)}
			if tokens := strings.Split(name, "."); k.revisionOf != nil && len(tokens) > 3 {
				subject.severity = tokens[3]
			}
			subjects[name] = subject
		}
		if k.revisionOf != nil {
			key := revisionKey{subject.cluster, k.revisionOf(m)}
			if earlier, found := latest[key]; found {
				l.lines[earlier].superseded = true
			}
			latest[key] = len(l.lines)
		}
		line := ledgerLine{seq: m.seq, subject: subject, bytes: int32(len(m.data) + messageOverhead)}
		l.lines, l.total = append(l.lines, line), l.total+int64(line.bytes)
		return nil
	})
	return l, err
}

func (l *ledger) spareNewest(bytes int64) {
	for l.removable = len(l.lines); l.removable > 0 && bytes > 0; l.removable-- {
		bytes -= int64(l.lines[l.removable-1].bytes)
	}
}

func (l *ledger) chooseSuperseded(wanted int64) (chosen int64) {
	for i := 0; i < l.removable && chosen < wanted; i++ {
		if line := &l.lines[i]; line.superseded {
			line.chosen, chosen = true, chosen+int64(line.bytes)
		}
	}
	return chosen
}

// holding is what a cluster, or one of its severities, has in a stream.
type holding struct {
	bytes int64
	// lines are those that may be chosen, oldest first. A cluster has severities in their place.
	lines      []*ledgerLine
	severities map[string]*holding
}

func holdingOf(holdings map[string]*holding, name string) *holding {
	if holdings[name] == nil {
		holdings[name] = &holding{severities: map[string]*holding{}}
	}
	return holdings[name]
}

// largest gives the name of the holding with the most bytes. Among equals, every replica picks the same.
func largest(holdings map[string]*holding) string {
	return slices.MaxFunc(slices.Collect(maps.Keys(holdings)), func(a, b string) int {
		return cmp.Or(cmp.Compare(holdings[a].bytes, holdings[b].bytes), cmp.Compare(a, b))
	})
}

// chooseFromLargest gives, by cluster, how many messages it chose.
func (l *ledger) chooseFromLargest(wanted int64) map[string]int {
	clusters, chosen := map[string]*holding{}, map[string]int{}
	for i := range l.lines[:l.removable] {
		if line := &l.lines[i]; !line.chosen {
			cluster := holdingOf(clusters, line.subject.cluster)
			severity := holdingOf(cluster.severities, line.subject.severity)
			cluster.bytes, severity.bytes = cluster.bytes+int64(line.bytes), severity.bytes+int64(line.bytes)
			severity.lines = append(severity.lines, line)
		}
	}
	// Taking a thousandth at a time bounds how often the largest must be found.
	portion := max(wanted/1000, 1)
	for wanted > 0 && len(clusters) > 0 {
		name := largest(clusters)
		cluster := clusters[name]
		severity := cluster.severities[largest(cluster.severities)]
		for taken := int64(0); taken < portion && len(severity.lines) > 0; severity.lines = severity.lines[1:] {
			line := severity.lines[0]
			bytes := int64(line.bytes)
			line.chosen = true
			chosen[name]++
			taken, wanted, cluster.bytes, severity.bytes = taken+bytes, wanted-bytes, cluster.bytes-bytes, severity.bytes-bytes
		}
		if cluster.bytes == 0 {
			delete(clusters, name)
		}
	}
	return chosen
}

// removeChosen removes the oldest messages of each subject in one call, and the others one by one.
func (l *ledger) removeChosen(ctx context.Context, s *Store, stream string) error {
	purgeBelow, hasKept := map[string]uint64{}, map[*ledgerSubject]bool{}
	var single []uint64
	for i := range l.lines {
		switch line := &l.lines[i]; {
		case line.freed:
		case !line.chosen:
			hasKept[line.subject] = true
		case hasKept[line.subject]:
			single, line.freed = append(single, line.seq), true
		default:
			purgeBelow[line.subject.name], line.freed = line.seq+1, true
		}
	}
	for subject, seq := range purgeBelow {
		if err := s.purge(ctx, stream, subject, seq); err != nil {
			return err
		}
	}
	for _, seq := range single {
		if err := s.remove(ctx, stream, seq); err != nil {
			return err
		}
	}
	return nil
}

// remove removes one message, unless it has gone already.
func (s *Store) remove(ctx context.Context, stream string, seq uint64) error {
	answer, err := call[struct{ Error *jetstream.APIError }](ctx, s, "STREAM.MSG.DELETE."+stream, struct {
		Seq     uint64 `json:"seq"`
		NoErase bool   `json:"no_erase"`
	}{seq, true})
	if err != nil || answer.Error == nil {
		return err
	}
	// NATS has several ways to say that there is no such message.
	if m, err := s.get(ctx, stream, selector{Seq: seq}); m == nil {
		return err
	}
	return answer.Error
}
