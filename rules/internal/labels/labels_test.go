package labels

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

const start = 20_000 * record.Day

// write is a request that leaves a namespace with a team label, or with none if team is empty.
func write(name, team string, at record.Time) record.Record {
	r := record.Record{Request: record.Request{Operation: &record.Operation{Resource: "namespaces"}, Time: at}, Labels: &record.Labels{Name: name}}
	if team != "" {
		r.Labels.Labels = map[string]string{"team": team}
	}
	return r
}

func gone(name string, at record.Time) record.Record {
	return record.Record{Request: record.Request{Operation: &record.Operation{Resource: "namespaces"}, Time: at}, State: &record.Namespace{Name: name, Gone: true}}
}

func TestWhichLabelsAreKnown(t *testing.T) {
	type arrival struct {
		after  record.Time
		record record.Record
	}
	for name, c := range map[string]struct {
		arrivals []arrival
		want     string
	}{
		"a late batch changes nothing":  {[]arrival{{9, write("a", "new", start+2)}, {9, write("a", "old", start+1)}}, "new"},
		"nor does it undo a removal":    {[]arrival{{9, write("a", "", start+2)}, {9, write("a", "old", start+1)}}, ""},
		"a clock that was a day ahead":  {[]arrival{{record.Day, write("a", "old", start+record.Day)}, {9, write("a", "new", start)}}, "new"},
		"a namespace that stays":        {[]arrival{{0, write("a", "x", start)}, {after: 400 * record.Day}}, "x"},
		"hours after it has gone":       {[]arrival{{0, write("a", "x", start)}, {1, gone("a", start+1)}, {after: 23 * record.Hour}}, "x"},
		"a day after it has gone":       {[]arrival{{0, write("a", "x", start)}, {1, gone("a", start+1)}, {after: 25 * record.Hour}}, ""},
		"made again before a late gone": {[]arrival{{9, write("a", "x", start+2)}, {9, gone("a", start+1)}, {after: 25 * record.Hour}}, "x"},
	} {
		ignore := func(string, int) {}
		s := Restore(snapshot.Labels{}, ignore)
		for _, a := range c.arrivals {
			entry := &record.Entry{Arrived: start + a.after}
			if a.record.Operation != nil {
				entry.Records = []record.Record{a.record}
			}
			s.Apply(entry)
			s = Restore(s.Save(), ignore)
		}
		if got := s.OfNamespace("a").Labels["team"]; got != c.want {
			t.Errorf("%s: the team is %q, want %q", name, got, c.want)
		}
	}
}

func TestAFullTableDropsDeletedNamespacesFirst(t *testing.T) {
	lost := 0
	s := Restore(snapshot.Labels{}, func(_ string, n int) { lost += n })
	s.Apply(&record.Entry{Arrived: start, Records: []record.Record{write("old", "x", start)}})
	long := strings.Repeat("x", 4000)
	const many = 2 * maxTableBytes / 4000
	for i := range record.Time(many) {
		name, at := fmt.Sprint("preview-", i), start+i
		s.Apply(&record.Entry{Arrived: at, Records: []record.Record{write(name, long, at), gone(name, at)}})
	}
	if lost > 0 || s.OfNamespace("old").Labels == nil || s.namespaces.bytes > maxTableBytes {
		t.Errorf("after many short-lived namespaces: lost %d, and holds %d bytes", lost, s.namespaces.bytes)
	}
	for i := range record.Time(many) {
		s.Apply(&record.Entry{Arrived: start + many + i, Records: []record.Record{write(fmt.Sprint("live-", i), long, start+many+i)}})
	}
	if lost+len(s.namespaces.entries) != many+1 || s.OfNamespace("old").Labels != nil || s.namespaces.bytes > maxTableBytes {
		t.Errorf("after many that stay: lost %d, and holds %d in %d bytes", lost, len(s.namespaces.entries), s.namespaces.bytes)
	}
}
