package store

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestOldestOutputGoesFirstAndNoJournalEntryDoes(t *testing.T) {
	type limits struct {
		bytes   int64
		age     time.Duration
		discard jetstream.DiscardPolicy
	}
	const month = 30 * 24 * time.Hour
	s := open(t)
	for stream, want := range map[string]limits{
		historyStream: {1 << 30, month, jetstream.DiscardOld},
		AlertStream:   {256 << 20, month, jetstream.DiscardOld},
		journalStream: {int64(s.limits.JournalSize), 0, jetstream.DiscardNew},
	} {
		config := must.Get(s.info(t.Context(), stream, "")).Config
		if got := (limits{config.MaxBytes, config.MaxAge, config.Discard}); got != want {
			t.Errorf("%s has %+v, want %+v", stream, got, want)
		}
	}
}

func TestWriteThatGetsNoTurnIsNotStored(t *testing.T) {
	ctx, s := t.Context(), open(t)
	j := openJournal(t, s)
	s.journalTurns.patience = time.Millisecond
	for range maxWritesAtOnce {
		s.journalTurns.taken <- struct{}{}
	}
	if _, err := j.Append(ctx, "prod", nil); !errors.Is(err, errTooManyWrites) {
		t.Errorf("got %v", err)
	}
	acquire(t, s, "a") // Other writes go on.
	s.journalTurns.end()
	s.journalTurns.patience = time.Minute
	if position := must.Get(j.Append(ctx, "prod", nil)); position != 1 {
		t.Errorf("the next entry has position %d", position)
	}
}
