package slack

import (
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// This file is the whole state machine for one incident in one channel.
//
//	State      The channel has                         When             Call      Then
//	---------  --------------------------------------  ---------------  --------  ------------------
//	unposted   no message of the incident's own        news             post      threaded or posted
//	                                                   news in a storm  digest    unposted
//	posted     messages from an incoming webhook,      news             post      posted
//	           which cannot be edited                  it has ended     post      posted
//	threaded   the bot's message, with its thread      news             announce  threaded, stale
//	                                                   a change, stale  edit      threaded, notes
//	                                                   notes            notes     threaded
//
// To announce is to reply in the thread and in the channel at once. An edit brings the message up to
// date, and leaves a note for the thread if the incident has ended or someone has said something.
//
// Slack may refuse a call for one message alone, because it was deleted or its thread is locked:
//
//	announce   The state becomes unposted, so the news starts a new message.
//	edit       The state becomes unposted, so the next news starts a new message.
//	notes      The notes are dropped, and the edits go on.
//
// Every call but an edit is claimed in the outbox first. If its outcome is never learnt, the bot
// looks for it in the channel's history, and then either moves on or makes it again.

type threadState int

const (
	unposted threadState = iota
	posted
	threaded
)

type callKind string

const (
	noCall       callKind = ""
	postCall     callKind = "post"
	digestCall   callKind = "digest"
	announceCall callKind = "announce"
	editCall     callKind = "edit"
	notesCall    callKind = "notes"
)

func (t *thread) state() threadState {
	switch {
	case t.TS != "":
		return threaded
	case t.Posted:
		return posted
	}
	return unposted
}

// next gives the call that a delivery needs. A storm may yet turn a post into a digest.
func (t *thread) next(d *outbox.Delivery) callKind {
	news := d.Reason == outbox.News
	switch state := t.state(); {
	case state == threaded && news:
		return announceCall
	case state == threaded && (t.Stale || d.Now != d.Told):
		return editCall
	case state == threaded && len(t.Notes) > 0:
		return notesCall
	case news, state == posted && t.hasEnded(d):
		return postCall
	}
	return noCall
}

// hasEnded reports whether the incident has ended in a way that the channel has not been told. A
// slow purge stops and goes on many times, and only its first stop is told.
func (t *thread) hasEnded(d *outbox.Delivery) bool {
	if d.Now.Merged {
		return !d.Told.Merged
	}
	return d.Now.State != incident.Ongoing && d.Now.State != t.Said
}

// sent moves on after a call has arrived. at is empty for an incoming webhook.
func (t *thread) sent(c call, at location) {
	switch c.Kind {
	case postCall:
		*t = thread{Posted: true, Channel: at.channel, TS: at.ts, Mentions: c.Mentions, Said: c.State}
	case digestCall:
	case announceCall:
		t.Stale, t.Said = true, c.State
	case editCall:
		t.Stale = false
	}
	t.Notes = t.Notes[min(c.Notes, len(t.Notes)):]
	t.Claimed = call{}
}

// refused moves on after Slack has refused a call for this message alone.
func (t *thread) refused(c call) {
	if c.Kind == notesCall {
		t.Notes, t.Claimed = nil, call{}
		return
	}
	*t = thread{}
}

// unfinished reports whether a further call is needed even if the incident does not change.
func (t *thread) unfinished() bool { return t.state() == threaded && (t.Stale || len(t.Notes) > 0) }

// maxNotes may wait for a thread. Later ones are left out, but the message is still brought up to date.
const maxNotes = 20

// noteChanges leaves a note of each thing worth saying that an edit has changed.
func (t *thread) noteChanges(d *outbox.Delivery) {
	notes := markNotes(d)
	if t.hasEnded(d) {
		t.Said = d.Now.State
		notes = append(notes, endNote(d.Incident))
	}
	for _, n := range notes[:min(len(notes), max(maxNotes-len(t.Notes), 0))] {
		n.Text = text.Cut(n.Text, 1000)
		t.Notes = append(t.Notes, n)
	}
}
