package broker

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/damage"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

var seed = flag.Uint64("seed", 1, "seed of the places that are damaged")

const (
	messages = 200
	// envelope is more than NATS stores around one of these messages' data.
	envelope = 80
)

// opened is an embedded server with one stream of several blocks, and a reader of that stream.
type opened struct {
	*Broker
	stream  jetstream.Stream
	reader  jetstream.Consumer
	log     *testenv.Log
	damaged prometheus.Counter
}

func open(t *testing.T, dir string) *opened {
	cfg := must.Get(config.Load(""))
	cfg.DataDir, cfg.NATS.Listen = dir, "off"
	o := &opened{log: &testenv.Log{}}
	log, counter := slog.New(slog.NewTextHandler(o.log, nil)), prometheus.NewCounterVec(prometheus.CounterOpts{Name: "damaged"}, []string{"cluster"})
	o.Broker, o.damaged = must.Get(Open(&cfg.Server, log, damage.NewReporter(log, counter))), counter.WithLabelValues("")
	// A small limit makes NATS use small blocks.
	o.stream = must.Get(o.JS.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}, MaxBytes: 120_000}))
	o.reader = must.Get(o.stream.CreateOrUpdateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "reader"}))
	return o
}

func payload(seq int) []byte { return fmt.Appendf(nil, "\x01<%d>%s", seq, strings.Repeat("x", 400)) }

// readUpTo acknowledges messages until it gets the wanted one.
func (o *opened) readUpTo(t *testing.T, want []byte) {
	for {
		m, err := o.reader.Next(jetstream.FetchMaxWait(30 * time.Second))
		if err != nil {
			t.Fatalf("the reader never gets %.10q: %v\n%s", want, err, o.log)
		}
		if bytes.Equal(m.Data(), want) {
			must.Do(m.DoubleAck(t.Context()))
			return
		}
		must.Do(m.Ack())
	}
}

// fill returns a store as a crash would leave it, and as a clean stop does.
func fill(t *testing.T) (crashed, stopped string) {
	crashed, stopped = t.TempDir(), t.TempDir()
	o := open(t, stopped)
	defer o.Close()
	for seq := 1; seq <= messages; seq++ {
		m := &nats.Msg{Subject: "s.a", Data: payload(seq)}
		if seq%2 == 0 {
			m.Header = nats.Header{"Key": {"value"}}
		}
		must.Get(o.JS.PublishMsg(t.Context(), m))
	}
	o.readUpTo(t, payload(messages))
	// The reader's position is written in the background, and a file may vanish under the copy.
	testenv.Eventually(t, func() error {
		must.Do(os.RemoveAll(crashed))
		return os.CopyFS(crashed, os.DirFS(stopped))
	})
	return crashed, stopped
}

func filesWithData(dir string) (files []string) {
	must.Do(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && must.Get(entry.Info()).Size() > 0 {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestSoundStoreIsLeftAlone(t *testing.T) {
	t.Parallel()
	crashed, stopped := fill(t)
	for _, dir := range []string{crashed, stopped, stopped} {
		o := open(t, dir)
		if state := o.stream.CachedInfo().State; testutil.ToFloat64(o.damaged) > 0 || state.Msgs != messages || state.LastSeq != messages {
			t.Errorf("got %+v\n%s", state, o.log)
		}
		o.Close()
	}
}

func TestDamageCostsOnlyWhatItHit(t *testing.T) {
	t.Parallel()
	crashed, stopped := fill(t)
	random := rand.New(rand.NewPCG(*seed, 0))
	for _, original := range []string{crashed, stopped} {
		for _, file := range filesWithData(original) {
			for _, kind := range testenv.Damages {
				dir := t.TempDir()
				must.Do(os.CopyFS(dir, os.DirFS(original)))
				sound := must.Get(os.ReadFile(filepath.Join(dir, file)))
				start, end := kind.Do(filepath.Join(dir, file), random)
				t.Run(fmt.Sprintf("crashed=%v/%s/%s at %d", original == crashed, strings.TrimPrefix(file, "jetstream/$G/streams/S/"), kind, start), func(t *testing.T) {
					t.Parallel()
					wasHit := func(seq int) bool {
						at := bytes.Index(sound, payload(seq))
						return at >= 0 && at-envelope < end && start < at+len(payload(seq))+envelope
					}
					// After a crash, nothing records which files there were.
					checkRepair(t, dir, wasHit, original == crashed && kind == testenv.RemoveFile)
				})
			}
		}
	}
}

func checkRepair(t *testing.T, dir string, wasHit func(seq int) bool, mayGoUnseen bool) {
	o := open(t, dir)
	lost := 0
	for seq := 1; seq <= messages; seq++ {
		if m, err := o.stream.GetMsg(t.Context(), uint64(seq)); err != nil || !bytes.Equal(m.Data, payload(seq)) {
			lost++
			if err == nil || !wasHit(seq) {
				t.Errorf("message %d is lost or changed: %v", seq, err)
			}
		}
	}
	if lost > 0 && !mayGoUnseen && (testutil.ToFloat64(o.damaged) == 0 || !strings.Contains(o.log.String(), "stream=S")) {
		t.Errorf("%d messages were lost in silence", lost)
	}
	next := must.Get(o.JS.Publish(t.Context(), "s.a", []byte("new"))).Sequence
	if next <= messages && !mayGoUnseen {
		t.Errorf("sequence %d is used again", next)
	}
	o.readUpTo(t, []byte("new"))
	o.Close()

	o = open(t, dir)
	defer o.Close()
	if state := o.stream.CachedInfo().State; testutil.ToFloat64(o.damaged) > 0 || int(state.Msgs) != messages-lost+1 || state.LastSeq != next {
		t.Errorf("the repair did not last: %+v\n%s", state, o.log)
	}
}

func TestEveryWriteIsSynced(t *testing.T) {
	o := open(t, t.TempDir())
	defer o.Close()
	if !o.embedded.server.Load().JetStreamConfig().SyncAlways {
		t.Error("the server may acknowledge a write before it is on disk")
	}
}

func TestStreamThatIsBeingCreatedRestartsNothing(t *testing.T) {
	dir := t.TempDir()
	must.Do(os.MkdirAll(filepath.Join(dir, "jetstream/$G/streams/UNFINISHED"), 0o700))
	o := open(t, dir)
	defer o.Close()
	if strings.Contains(o.log.String(), "restarting") {
		t.Errorf("got %s", o.log)
	}
	e, now := &embedded{reloadAt: map[string]time.Time{}}, time.Now()
	for i, after := range []time.Duration{0, 10 * time.Second, time.Minute, 2 * time.Minute} {
		if got := e.shouldReload("UNFINISHED", now.Add(after)); got != (i == 2) {
			t.Errorf("after %s, got %v", after, got)
		}
	}
}
