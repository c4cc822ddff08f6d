package store

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"
)

// Namesake is what tells a cluster from others of its name. A part is empty if no envelope has given it.
// The names in its tags are a stored format.
type Namesake struct {
	Provider string `json:"provider,omitempty"`
	Account  string `json:"account,omitempty"`
	Location string `json:"location,omitempty"`
}

// ClaimName reports whether a name is a cluster's own, which it is unless a cluster that differs from it has claimed it before.
func (s *Store) ClaimName(ctx context.Context, name string, claimant Namesake) (isOwn bool, err error) {
	differ := func(a, b string) bool { return a != "" && b != "" && !strings.EqualFold(a, b) }
	subject := statePrefix + jobPrefix + "names.of." + name
	for {
		last, err := s.get(ctx, stateStream, selector{LastFor: subject})
		if err != nil {
			return false, err
		}
		var owner Namesake
		var seq uint64
		if last != nil {
			if seq = last.seq; json.Unmarshal(last.data, &owner) != nil {
				s.reportUnreadable(last) // The name then counts as free.
			}
		}
		if differ(owner.Provider, claimant.Provider) || differ(owner.Account, claimant.Account) || differ(owner.Location, claimant.Location) {
			return false, nil
		}
		both := Namesake{cmp.Or(owner.Provider, claimant.Provider), cmp.Or(owner.Account, claimant.Account), cmp.Or(owner.Location, claimant.Location)}
		if both == owner {
			return true, nil
		}
		m := nats.NewMsg(subject)
		m.Data, _ = json.Marshal(both) // It holds only strings.
		if _, err := s.publish(ctx, expect(m, subject, seq)); !conflict(err) {
			return err == nil, err
		}
	}
}
