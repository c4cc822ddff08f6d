package source

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	// repeatAfter is how long a source that fails on and off for one reason stays out of the log.
	repeatAfter = 10 * time.Minute
	// idleAfter is how long a working source may bring nothing before its lag counts as zero.
	idleAfter = time.Minute
	// maxErrorText bounds what a provider can put in a line of the log.
	maxErrorText = 1000
)

// Status keeps one source's metrics and writes its lines in the log. Every failure is counted, but
// the log tells of a reason once, and then of the recovery. It is safe for concurrent use.
type Status struct {
	name       string
	metrics    *Metrics
	log        *slog.Logger
	complaints *rate.Limiter // for unreadable messages

	mu           sync.Mutex
	failingSince time.Time            // zero while the source works
	told         map[Reason]time.Time // when the log last told of each reason
	toldOfOutage bool                 // the log has told of the present failure
	lastBatch    time.Time
	lastBatchLag time.Duration
}

// NewStatus starts a source's metrics at zero.
func NewStatus(name string, metrics *Metrics, log *slog.Logger) *Status {
	metrics.start(name)
	return &Status{
		name: name, metrics: metrics, log: log.With("source", name),
		complaints: rate.NewLimiter(rate.Every(time.Minute), 3), told: map[Reason]time.Time{},
	}
}

// Failed records an attempt that failed. The source counts as failing until Working is called.
func (s *Status) Failed(err error) {
	reason, now := ReasonOf(err), time.Now()
	s.metrics.errors.WithLabelValues(s.name, string(reason)).Inc()
	s.metrics.failing.WithLabelValues(s.name).Set(1)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failingSince.IsZero() {
		s.failingSince = now
	}
	toldDuringOutage := !s.told[reason].Before(s.failingSince)
	if toldDuringOutage || now.Sub(s.told[reason]) < repeatAfter {
		return
	}
	s.told[reason], s.toldOfOutage = now, true
	s.log.Warn("cannot read a source; will keep trying", "reason", reason, "error", Explain(err))
}

// Working records an attempt that succeeded, even if it brought nothing.
func (s *Status) Working() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.toldOfOutage {
		s.log.Info("a source works again", "after", time.Since(s.failingSince).Round(time.Second))
	}
	s.failingSince, s.toldOfOutage = time.Time{}, false
	s.metrics.failing.WithLabelValues(s.name).Set(0)
}

// Unreadable counts messages that were passed over. first says what was wrong with the first.
func (s *Status) Unreadable(count int, first string) {
	s.metrics.unreadable.WithLabelValues(s.name).Add(float64(count))
	if count > 0 && s.complaints.Allow() {
		s.log.Warn("passed over what could not be read", "count", count, "first", text.Plain(text.Cut(first, maxErrorText)))
	}
}

// Lost records that the provider no longer has messages that were never read. The source goes on.
func (s *Status) Lost(what string) {
	s.metrics.errors.WithLabelValues(s.name, string(Expired)).Inc()
	s.log.Error("messages expired before they were read", "what", what)
}

// Delivered records a batch of messages that the journal has taken.
func (s *Status) Delivered(messages int, receipt Receipt) {
	s.metrics.messages.WithLabelValues(s.name).Add(float64(messages))
	s.Unreadable(receipt.Unreadable, receipt.FirstUnreadable)
	if receipt.Latest.IsZero() {
		return
	}
	s.mu.Lock()
	s.lastBatch, s.lastBatchLag = time.Now(), max(0, time.Since(receipt.Latest))
	s.mu.Unlock()
	s.updateLag()
}

func (s *Status) updateLag() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lag time.Duration
	if !s.failingSince.IsZero() {
		lag = s.lastBatchLag + time.Since(s.failingSince)
	} else if time.Since(s.lastBatch) < idleAfter {
		lag = s.lastBatchLag
	}
	s.metrics.lag.WithLabelValues(s.name).Set(lag.Seconds())
}

// Explain gives an error as one line of plain text. Part of it may come from a provider.
func Explain(err error) string { return text.Plain(text.Cut(err.Error(), maxErrorText)) }
