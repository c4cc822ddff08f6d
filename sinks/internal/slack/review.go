package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/wording"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

// ReviewName labels the weekly review's metrics.
const ReviewName = "slack-review"

const (
	reviewBucket = "kubewitness-slack-review"
	reviewKey    = "last"
	reviewFormat = 1
	// maxReviewed bounds the incidents that one review reads.
	maxReviewed = 10_000
)

// RunReview posts the weekly review each time that it falls due, until ctx ends or its store fails.
// One that fell due while the daemon was down is posted late. It is stored as told after it has
// been posted, so a crash in between repeats it.
func RunReview(ctx context.Context, env delivery.Env, c *config.Slack, linker delivery.Linker, reader lookup.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	table, records, err := state.Open(ctx, env.JS, reviewBucket, env.Replicas)
	if err != nil {
		return err
	}
	if records[reviewKey].Format > reviewFormat {
		return fmt.Errorf("bucket %s has format %d, written by a newer kubewitness", reviewBucket, records[reviewKey].Format)
	}
	var last storedReview
	toldUntil := func(until time.Time) error {
		last.Until = until
		data, err := json.Marshal(last)
		if err != nil {
			return err
		}
		return table.Put(ctx, reviewKey, state.Record{Format: reviewFormat, Data: data})
	}
	if json.Unmarshal(records[reviewKey].Data, &last) != nil {
		// The review has just been switched on, and the first is the next that falls due.
		if err := toldUntil(time.Now()); err != nil {
			return err
		}
	}
	env.Metrics.Opened(ReviewName)

	client, target := newClient(c), c.WeeklyReview.SlackTarget
	return table.Keep(ctx, func(ctx context.Context, now time.Time) error {
		due := c.WeeklyReview.At.Last(now)
		if !due.After(last.Until) {
			return nil
		}
		err := client.postReview(ctx, target, linker, reader, due)
		env.Metrics.SetFailing(ReviewName, target.Name(), err != nil)
		if err != nil {
			env.Metrics.Count(ReviewName, delivery.Classify(err).Result, 1)
			env.Log.Warn("the weekly review was not posted, and will be tried again in a minute", "error", err)
			return nil
		}
		env.Metrics.Count(ReviewName, delivery.Sent, 1)
		return toldUntil(due)
	})
}

func (c *client) postReview(ctx context.Context, target config.SlackTarget, linker delivery.Linker, reader lookup.Reader, until time.Time) error {
	reading, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	review, err := lookup.ReadReview(reading, reader, lookup.IncidentQuery{Since: until.AddDate(0, 0, -7), Until: until, Limit: maxReviewed})
	if err != nil {
		return err
	}
	sending, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	_, err = c.send(sending, target, reviewMessage(&review, linker))
	return err
}

func reviewMessage(r *lookup.Review, linker delivery.Linker) message {
	unattended, taken := r.With(lookup.Unattended), r.With(lookup.Taken)
	title := fmt.Sprintf("🗓️ The week to %s: %s, of which nobody looked at %d",
		r.Until.UTC().Format(time.DateOnly), text.Count(len(r.Incidents), "incidents"), len(unattended))
	m := message{text: inert(title)}
	m.add(prose(title))

	howSoon := ""
	if len(taken) > 0 {
		howSoon = ", usually after " + text.Duration(r.MedianTimeToTake())
	}
	silences := map[actions.Kind]int{}
	for _, entry := range r.Actions {
		silences[entry.Action]++
	}
	m.add(prose(
		fmt.Sprintf("Taken by someone: %d%s", len(taken), howSoon),
		fmt.Sprintf("Silenced: %d", len(r.With(lookup.Silenced))),
		fmt.Sprintf("Learned as routine: %d", len(r.With(lookup.Routine))),
		fmt.Sprintf("For information only: %d", len(r.With(lookup.Informational))),
		fmt.Sprintf("Silences: %d added, %d removed, %d expired",
			silences[actions.SilenceAdded], silences[actions.SilenceRemoved], silences[actions.SilenceExpired]),
	))

	list := func(heading string, incidents []lookup.Reviewed) {
		const most = 8
		if len(incidents) > 0 {
			m.add(markup("*" + heading + "*"))
		}
		for _, in := range incidents[:min(len(incidents), most)] {
			words := text.Cut(headline(&in.Incident, ""), 300)
			if in.Taken != nil {
				words += fmt.Sprintf(" (%s, after %s)", wording.Marker(in.Taken), text.Duration(in.TakenAfter))
			}
			m.add(prose(words), footnote(join("  ·  ", link(linker.Page(in.ID), "Open"), code("kubewitness incidents "+in.ID))))
		}
		if len(incidents) > most {
			m.add(prose(fmt.Sprintf("And %d more.", len(incidents)-most)))
		}
	}
	list("Nobody looked at these", unattended)
	list("Someone took these", taken)
	list("With enforce, the guard would have refused these", r.With(lookup.WouldRefuse))
	if r.Truncated {
		m.add(prose("The week had more than one review can read, so its earliest part is missing."))
	}
	m.add(footnote(fmt.Sprintf("The whole review: `kubewitness incidents --since %s --until %s --output markdown`",
		r.Since.UTC().Format(time.RFC3339), r.Until.UTC().Format(time.RFC3339))))
	return m
}
