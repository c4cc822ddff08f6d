package firehose

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/sourcetest"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// steps notes what a delivery does, in order.
type steps struct {
	source.Journal
	done []string
}

func (s *steps) Write(context.Context, [][]byte) (source.Receipt, error) {
	s.done = append(s.done, "batch")
	return source.Receipt{}, nil
}

func (s *steps) WriteStream(_ context.Context, message io.Reader) (source.Receipt, error) {
	if json.Valid(must.Get(io.ReadAll(message))) {
		s.done = append(s.done, "stream")
	}
	return source.Receipt{}, nil
}

func packed(stream string, size int) record {
	var data bytes.Buffer
	w := must.Get(gzip.NewWriterLevel(&data, gzip.BestSpeed))
	must.Get(io.WriteString(w, `{"logGroup":"/aws/eks/prod/cluster","logStream":"`+stream+`","logEvents":["`+strings.Repeat("x", size)+`"]}`))
	must.Do(w.Close())
	return record{Data: data.Bytes()}
}

func TestALargeRecordWaitsForItsTurnAndIsNeverHeldWhole(t *testing.T) {
	small, large, errNoTurn := packed(auditStreams, 100), packed(auditStreams, 2*maxHead), errors.New("no turn")
	for name, c := range map[string]struct {
		records    []record
		turn       error
		want       []string
		failure    string
		unreadable float64
	}{
		"among small ones":     {records: []record{small, large, small}, want: []string{"batch", "turn", "stream", "batch"}},
		"with no turn":         {records: []record{large}, turn: errNoTurn, want: []string{"turn"}, failure: "no turn"},
		"of another log":       {records: []record{packed("kube-scheduler", 2*maxHead)}},
		"past the limit":       {records: []record{packed(auditStreams, maxRecord), small}, want: []string{"batch"}, unreadable: 1},
		"damaged near its end": {records: []record{{Data: large.Data[:len(large.Data)-9]}, small}, want: []string{"batch"}, unreadable: 1},
		"not Firehose's":       {records: []record{{Data: make([]byte, maxValue)}}, failure: "one value in it has over 2MiB"},
	} {
		rig, journal := sourcetest.New(t), &steps{}
		d := &delivery{journal: journal, status: source.NewStatus("test", rig.Metrics, rig.Logger()), countAsLarge: func() error {
			journal.done = append(journal.done, "turn")
			return c.turn
		}}
		err := d.read(t.Context(), bytes.NewReader(must.Get(json.Marshal(map[string][]record{"records": c.records}))))
		if (err != nil) != (c.failure != "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%s: got the error %v, want %q", name, err, c.failure)
		}
		if unreadable := rig.Metric("unreadable_total"); !slices.Equal(journal.done, c.want) || unreadable != c.unreadable {
			t.Errorf("%s: did %q with %v unreadable, want %q with %v", name, journal.done, unreadable, c.want, c.unreadable)
		}
	}
}
