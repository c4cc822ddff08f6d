// Package slack tells each incident to Slack as one message, through a bot or an incoming webhook.
//
// The outbox decides when a channel is owed something. thread.go decides which call that takes, and
// holds all of the states and transitions. This file makes the calls, and render.go their words.
package slack

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// Name labels the sink's metrics and its positions in the streams.
const Name = "slack"

// pace is the least time between calls for one channel.
const pace = time.Second

// Sink is Slack.
type Sink struct {
	config  *config.Slack
	linker  delivery.Linker
	client  *client
	targets map[string]config.SlackTarget // By name.
	log     *slog.Logger
	outlook delivery.Outlook

	mu         sync.Mutex
	channelIDs map[string]string    // By target. The config may give a name, and Slack's answers give the ID.
	digested   map[string]time.Time // When each target last had a digest.
	nextLook   time.Time            // Slack's Retry-After for reading history.
}

// Run delivers to Slack until ctx ends or the outbox fails.
func Run(ctx context.Context, env delivery.Env, c *config.Slack, linker delivery.Linker, recorder Recorder, holds Holds) error {
	s := &Sink{
		config: c, linker: linker, client: newClient(c), log: env.Log, outlook: env.Outlook,
		targets: map[string]config.SlackTarget{}, channelIDs: map[string]string{}, digested: map[string]time.Time{},
	}
	settings := outbox.Settings{
		Name: Name, Bucket: "kubewitness-slack", TellsOf: outbox.IncidentsWithAlerts, Route: s.route,
		Timeout: c.Timeout, Gather: time.Second, Pace: pace, UpdatePace: 3 * time.Second,
		SharedPace: 1250 * time.Millisecond, // Slack allows a workspace 50 edits a minute.
		Keep:       7 * 24 * time.Hour,
		Upgrade:    upgrade,
	}
	for _, target := range targets(c) {
		s.targets[target.Name()] = target
		settings.Destinations = append(settings.Destinations, target.Name())
	}
	if c.AppToken.IsSet() {
		settings.Beside = func(ctx context.Context, box *outbox.Outbox) {
			b := buttons{env: env, client: s.client, outbox: box, recorder: recorder, holds: holds}
			b.listen(ctx)
		}
	}
	return outbox.Run(ctx, env, settings, s)
}

// Send makes the one call that a channel needs next for an incident.
func (s *Sink) Send(ctx context.Context, d *outbox.Delivery) error {
	t := &thread{}
	d.Recall(t)
	err := s.step(ctx, d, t)
	d.Remember(t)
	if t.unfinished() {
		d.FollowUpAt(time.Now())
	}
	return err
}

func (s *Sink) step(ctx context.Context, d *outbox.Delivery, t *thread) error {
	if d.Unsure != nil {
		at, err := s.findUnsure(ctx, d, t)
		if err != nil {
			return err
		}
		if at.ts != "" {
			d.Arrived()
			t.sent(t.Claimed, at)
			return nil
		}
		d.Unsure = nil
	}

	target := s.targets[d.To]
	c := call{Kind: t.next(d), State: d.Now.State}
	v := view{View: d.View, linker: s.linker, why: whyAfresh(d), buttons: target.Channel != "" && s.config.AppToken.IsSet()}
	if c.Kind != noCall && c.Kind != notesCall && !v.Summary {
		v.undo = s.outlook.Soon(ctx, v.Incident)
	}
	var m message
	switch c.Kind {
	case noCall:
		return outbox.ErrNothingToSend
	case postCall:
		if folded, err := s.fold(d); err != nil {
			return err
		} else if len(folded) > 0 {
			c.Kind, m = digestCall, digestMessage(folded)
			break
		}
		if d.Reason == outbox.News {
			c.Mentions = s.mentions(d)
		}
		v.mentions = c.Mentions
		m = v.message()
	case announceCall:
		v.mentions, c.Notes = s.mentions(d), len(t.Notes)
		// The edit that follows tells of everything but the news, and writes the notes for it.
		news := d.Now.News
		d.Now = d.Told
		d.Now.News = news
		m = v.announcement(t.Notes)
	case editCall:
		v.mentions = t.Mentions
		m = v.message()
		m.edit = true
	case notesCall:
		c.Notes = len(t.Notes)
		m = notesMessage(t.Notes)
	}
	m.at = location{t.Channel, t.TS}
	return s.call(ctx, d, t, c, m)
}

// call sends a message, and moves the thread on by the outcome.
func (s *Sink) call(ctx context.Context, d *outbox.Delivery, t *thread, c call, m message) (err error) {
	if c.Kind != editCall { // To repeat an edit does no harm.
		t.Claimed = c
		d.Remember(t)
		if m.token, err = d.Claim(ctx); err != nil {
			return err
		}
	}
	at, err := s.client.send(ctx, s.targets[d.To], m)
	if errors.Is(err, errRefusedHere) {
		t.refused(c)
	}
	if err != nil && !delivery.IsDropped(err) {
		return err
	}
	if c.Kind == editCall {
		t.noteChanges(d)
	}
	t.sent(c, at)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.channelIDs[d.To] = cmp.Or(at.channel, s.channelIDs[d.To])
	if c.Kind == digestCall {
		s.digested[d.To] = time.Now()
	}
	return err
}

// maxFailedLooks keeps a history that never answers from holding back an incident for good.
const maxFailedLooks = 3

// findUnsure looks for the message of a call whose outcome was never learnt. If Slack will not let
// it, the message counts as missing: twice is better than never.
func (s *Sink) findUnsure(ctx context.Context, d *outbox.Delivery, t *thread) (location, error) {
	channel := s.targets[d.To].Channel
	if channel == "" {
		return location{}, nil // An incoming webhook cannot be asked.
	}
	s.mu.Lock()
	in := location{channel: cmp.Or(t.Channel, s.channelIDs[d.To]), ts: t.TS}
	nextLook := s.nextLook
	s.mu.Unlock()
	if time.Now().Before(nextLook) {
		return location{}, outbox.Later(nextLook)
	}

	err := errCannotLook
	if t.FailedLooks < maxFailedLooks {
		var at location
		at, err = s.client.find(ctx, channel, in, d.Unsure)
		if err == nil {
			t.FailedLooks = 0
			return at, nil
		}
	}
	if errors.Is(err, errCannotLook) {
		s.log.Warn("cannot tell whether a message was posted, so it may appear twice", "route", d.To, "error", err)
		t.FailedLooks = 0
		return location{}, nil
	}
	// The history has a rate limit of its own, which must not hold back the channel's other messages.
	if wait := delivery.Classify(err).After; wait > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.nextLook = time.Now().Add(wait)
		t.FailedLooks++
		return location{}, outbox.Later(s.nextLook)
	}
	// A revoked token or no connection would stop a second post too, so they do not count.
	if delivery.MayHaveArrived(err) {
		t.FailedLooks++
	}
	return location{}, err
}
