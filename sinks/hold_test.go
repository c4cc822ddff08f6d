package sinks_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// holdsIn answers each request for a hold with a state. Package e2e presses the buttons against a real cluster.
type holdsIn struct {
	state api.HoldState
	asked testenv.Log
}

func (h *holdsIn) Hold(_ context.Context, id string, length time.Duration, mark incident.Mark) (api.HoldResult, error) {
	fmt.Fprintln(&h.asked, id, length, mark.By, mark.Via)
	result := api.HoldResult{Hold: guard.Hold{Incident: id, Accounts: []string{"<!channel>"}, Namespaces: []string{"shop"}}, State: h.state, Reason: "no policy"}
	if h.state == api.HoldManual {
		result.Command, result.Undo = "kubectl place", "kubectl lift"
	}
	return result, nil
}

func (*holdsIn) Release(context.Context, string, incident.Mark) (api.HoldResult, error) {
	return api.HoldResult{}, errors.New("it has no hold")
}

func TestTheHoldButtonSaysWhatCameOfIt(t *testing.T) {
	t.Parallel()
	for state, want := range map[api.HoldState][]string{
		api.HoldInForce:     {"<@U111> placed a hold", "Held: the apiserver refuses", "[Release]"},
		api.HoldUnconfirmed: {"The deletions may go on: no policy", "not seen to work", "[Release]"},
		api.HoldManual:      {"Nothing was changed", "kubectl place", "kubectl lift"},
	} {
		t.Run(string(state), func(t *testing.T) {
			r, holds := newRig(t), &holdsIn{state: state}
			r.daemon.Holds = holds
			r.start(buttons + "  allowedUsers: [U111]\n")
			r.revise(newIncident("eve", alert.Warning))
			m := r.message("eve")
			r.press(m, "Hold for 30 minutes", "U999")
			r.await(r.slack.Ephemeral, []string{"slack.allowedUsers"})
			r.press(m, "Hold for 30 minutes", "U111")
			reply := r.reply(m, want...)
			if got := holds.asked.String(); got != "incident-eve 30m0s slack:U111 member slack\n" || strings.Join(reply.Pings, " ") != "@U111" || !reply.Broadcast {
				t.Errorf("it asked for %q, and replied %+v", got, reply)
			}
			if state != api.HoldManual {
				r.press(reply, "Release", "U111")
				r.await(r.slack.Ephemeral, []string{"That did not work: it has no hold"})
			}
		})
	}
}

func TestAHoldIsToldInTheChannelIfTheThreadIsLocked(t *testing.T) {
	r := newRig(t)
	r.daemon.Holds = &holdsIn{state: api.HoldInForce}
	r.start(buttons)
	r.revise(newIncident("eve", alert.Warning))
	m := r.message("eve")
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Error: "restricted_action_thread_locked"})
	r.press(m, "Hold for 30 minutes", "U111")
	r.message("Held: the apiserver refuses", "[Release]")
}
