package slack

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// holdLength is how long a hold from a button lasts. To press it again renews the hold.
const holdLength = 30 * time.Minute

// Holds places and lifts holds, and writes that in the action log.
type Holds interface {
	Hold(ctx context.Context, id string, length time.Duration, mark incident.Mark) (api.HoldResult, error)
	Release(ctx context.Context, id string, mark incident.Mark) (api.HoldResult, error)
}

// mayBeHeld reports whether someone has deleted something in a namespace. An incident that has stopped
// or recovered may be a purge between two rounds.
func mayBeHeld(v outbox.View) bool {
	inc := v.Incident
	return !v.Summary && inc.State != incident.Closed && inc.Responsible != nil && len(inc.Removed)+len(inc.Losses) > 0 && len(inc.Namespaces) > 0
}

// holdButton asks first, since it is the only button that changes a cluster.
func holdButton(key string) *slack.ButtonBlockElement {
	question := plain("For 30 minutes, the cluster will refuse deletions and evictions by the accounts that sent this incident's, in its namespaces.")
	return slack.NewButtonBlockElement(actionHold, key, plain("Hold for 30 minutes")).WithStyle(slack.StyleDanger).
		WithConfirm(slack.NewConfirmationBlockObject(plain("Hold this incident?"), question, plain("Hold it"), plain("Cancel")))
}

// changeHold places or lifts a hold, and tells the channel. A hold is no part of its incident, so it is
// the reply that has the button to lift it.
func (b *buttons) changeHold(ctx context.Context, v outbox.View, p press, mark incident.Mark) (err error) {
	var result api.HoldResult
	verb := "placed a hold."
	if p.action == actionHold {
		result, err = b.holds.Hold(ctx, v.Incident.ID, holdLength, mark)
	} else {
		verb = "lifted the hold."
		result, err = b.holds.Release(ctx, v.Incident.ID, mark)
	}
	if err != nil {
		return err
	}
	if result.State == api.HoldManual {
		verb = "asked for this, and it needs someone with kubectl."
	}
	m := message{text: inert(result.Sentence()), at: location{p.channel, p.thread}, broadcast: true}
	m.add(markup(marker(&mark) + " " + verb))
	if failure := result.Failure(); failure != nil {
		m.add(prose("⚠️ " + text.Cut(wording.Capital(failure.Error()), 700)))
	}
	m.add(prose(result.Sentence()))
	if result.Command != "" && fitsCodeBlock(result.Command) {
		m.add(codeBlock(result.Command))
	} else if result.Command != "" {
		m.add(prose("The command is too long for Slack. This prints it: kubewitness incidents hold " + result.Incident))
	}
	if result.Undo != "" {
		m.add(prose(api.UndoHold), codeBlock(result.Undo))
	}
	if result.State == api.HoldInForce || result.State == api.HoldUnconfirmed {
		m.add(slack.NewActionBlock("", slack.NewButtonBlockElement(actionRelease, v.Key, plain("Release"))))
	}
	if err := b.tell(ctx, m); err != nil {
		return fmt.Errorf("the channel could not be told (%w) of this outcome: %s", err, strings.TrimRight(result.Sentence(), ".:"))
	}
	return nil
}

// tell replies in a thread, or in the channel if the thread takes no more.
func (b *buttons) tell(ctx context.Context, m message) error {
	// Placing the hold may have used up the caller's time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.client.config.Timeout)
	defer cancel()
	target := config.SlackTarget{Channel: m.at.channel}
	_, err := b.client.send(ctx, target, m)
	if errors.Is(err, errRefusedHere) {
		m.at, m.broadcast = location{}, false
		_, err = b.client.send(ctx, target, m)
	}
	return delivery.WithoutURL(err)
}
