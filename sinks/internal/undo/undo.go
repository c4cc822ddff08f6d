// Package undo tells NATS's subscribers how much of an incident can be put back.
//
// An incident's own messages cannot say so: they come from the engine, which sees no bodies and never waits for
// the vault. So this follows them with a message of its own, which is not stored.
package undo

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// Name labels the sink's metrics.
const Name = "nats-undo"

const (
	maxWaiting, maxRemembered = 100, 5000
	// After each outlook the sink rests for this many times as long as that took, so a storm costs little.
	rest = 20
)

// Message is what subscribers get.
type Message struct {
	Schema   string `json:"schema"`
	Incident string `json:"incident"`
	Cluster  string `json:"cluster"`
	Revision int    `json:"revision"`
	Summary  string `json:"summary"`
	// Can and Cannot count the lost objects.
	Can       int          `json:"can"`
	Cannot    int          `json:"cannot"`
	NextSteps []alert.Step `json:"nextSteps"`
}

// sink has the incidents that wait for their turn, oldest first, each at its latest revision.
type sink struct {
	mu      sync.Mutex
	queue   chan string
	waiting map[string]*incident.Incident
	seen    recent.Map[string, bool]
}

// Run publishes until ctx ends: when a warning or worse opens, and at each revision once it has stopped.
func Run(ctx context.Context, env delivery.Env) error {
	s, conn := &sink{queue: make(chan string, maxWaiting), waiting: map[string]*incident.Incident{}}, env.JS.Conn()
	for _, severity := range []alert.Severity{alert.Warning, alert.Critical} {
		subscription, err := conn.Subscribe("kubewitness.incidents.*."+string(severity), s.hear)
		if err != nil {
			return err
		}
		defer subscription.Unsubscribe() //nolint:errcheck // It fails only if the connection has closed.
	}
	env.Metrics.Opened(Name)
	for {
		select {
		case <-ctx.Done():
			return nil
		case id := <-s.queue:
			began, inc := time.Now(), s.take(id)
			if outlook := env.Outlook(ctx, inc); outlook.Sentence(inc) != "" {
				data, err := json.Marshal(Message{
					Schema: "kubewitness.undo/v1", Incident: inc.ID, Cluster: inc.Cluster, Revision: inc.Revision,
					Summary: outlook.Sentence(inc), Can: len(outlook.Can), Cannot: len(outlook.Cannot), NextSteps: outlook.Steps(inc),
				})
				if err == nil && conn.Publish("kubewitness.undo."+inc.Cluster+"."+string(inc.Severity), data) == nil {
					env.Metrics.Count(Name, delivery.Sent, 1)
				}
			}
			delivery.Sleep(ctx, min(rest*time.Since(began), time.Minute))
		}
	}
}

func (s *sink) hear(m *nats.Msg) {
	var inc incident.Incident
	if json.Unmarshal(m.Data, &inc) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, isKnown := s.seen.Get(inc.ID)
	switch {
	case s.waiting[inc.ID] != nil:
		s.waiting[inc.ID] = &inc
	case len(s.waiting) < maxWaiting && (!isKnown || inc.State == incident.Stopped):
		s.waiting[inc.ID] = &inc
		s.seen.Put(inc.ID, true, maxRemembered)
		s.queue <- inc.ID
	}
}

func (s *sink) take(id string) *incident.Incident {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.waiting, id)
	return s.waiting[id]
}
