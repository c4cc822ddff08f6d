package fleet

import (
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestTheReplicasAgreeOnTheMiddleClock(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		others []time.Duration // how far each is ahead of this replica
		want   time.Duration
	}{
		"alone":                   {nil, 0},
		"all within seconds":      {[]time.Duration{-3 * time.Second, -2 * time.Second}, 0},
		"another is ahead":        {[]time.Duration{day, 0}, 0},
		"another is behind":       {[]time.Duration{-day, 0}, 0},
		"this one is ahead":       {[]time.Duration{-day, -day}, -day},
		"this one is behind":      {[]time.Duration{day, day}, day},
		"of two, the other ahead": {[]time.Duration{day}, 0},
		"of two, this one ahead":  {[]time.Duration{-day}, -day},
	} {
		f := New(Options{Log: slog.New(slog.DiscardHandler)})
		for i, offset := range c.others {
			f.members[string(rune('a'+i))] = member{clock: peerClock{offset: offset}}
		}
		f.agreeOnTime()
		if got := f.ClockOffset(); got != c.want {
			t.Errorf("%s: the offset is %v, want %v", name, got, c.want)
		}
	}
}

func TestBeatsThatWereHeldUpDoNotLookLikeAWrongClock(t *testing.T) {
	now := time.Now()
	var c peerClock
	for ago := 30 * time.Second; ago > 0; ago -= beatEvery {
		c = c.after(now.Add(-ago), now)
		if c.offset != 0 {
			t.Fatalf("a beat from %v ago gave an offset of %v", ago, c.offset)
		}
	}
	for range 2 {
		now = now.Add(beatEvery)
		c = c.after(now.Add(time.Hour), now)
	}
	if c.offset != time.Hour {
		t.Errorf("a clock that is an hour ahead has an offset of %v", c.offset)
	}
}

func TestASourceThatFailsOnAnotherReplicaIsKnown(t *testing.T) {
	f := New(Options{Log: slog.New(slog.DiscardHandler)})
	hear := func(b beat) { f.hear(&nats.Msg{Data: must.Get(json.Marshal(b))}) }
	f.SetFailing("files", true)
	hear(beat{ID: "other", Failing: []string{"kafka"}})
	if !f.IsFailing("files") || !f.IsFailing("kafka") || f.IsFailing("firehose") {
		t.Error("the failing sources are not files and kafka")
	}
	f.SetFailing("files", false)
	hear(beat{ID: "other", Gone: true, Failing: []string{"kafka"}})
	if f.IsFailing("files") || f.IsFailing("kafka") {
		t.Error("a source still counts as failing")
	}
}
