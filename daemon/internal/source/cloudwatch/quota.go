package cloudwatch

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

// Accounts makes the Account of each configured source. Sources in one AWS account and Region get
// one quota, since that is what AWS counts by. Its zero value is ready to use.
type Accounts struct{ quotas map[quotaKey]*quota }

type quotaKey struct{ region, account string }

// Add makes an Account, and calls nothing.
func (a *Accounts) Add(c config.CloudWatch) *Account {
	// Without a role the account is not known, and is taken to be the same for all such sources.
	key := quotaKey{region: c.Region}
	if parts := strings.Split(c.RoleARN, ":"); len(parts) > 4 {
		key.account = parts[4]
	}
	if a.quotas == nil {
		a.quotas = map[quotaKey]*quota{}
	}
	if a.quotas[key] == nil {
		a.quotas[key] = &quota{
			callsPerSecond: c.CallsPerSecond, limiter: rate.NewLimiter(rate.Limit(c.CallsPerSecond), 1), turn: make(chan struct{}, 1),
		}
	}
	return &Account{config: c, quota: a.quotas[key]}
}

// quota keeps all replicas together inside one account's limit on calls, with no talk among them.
//
// Every replica has the same config, and so knows how many clusters there are. It takes a share of
// the calls in proportion to the clusters that it is reading. With 4 calls a second and 50
// clusters, a replica that reads 20 of them makes 1.6 calls a second. Its clusters take turns, so
// a busy one gets the calls that quiet ones leave, and cannot starve them.
type quota struct {
	limiter *rate.Limiter
	// turn is held by the caller that is next.
	turn chan struct{}

	mu             sync.Mutex
	callsPerSecond float64
	clusters       int // in the config
	reading        int // on this replica
}

// addCluster counts a configured cluster. Where sources disagree on the limit, the lowest holds.
func (q *quota) addCluster(callsPerSecond float64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.clusters++
	q.callsPerSecond = min(q.callsPerSecond, callsPerSecond)
}

// use adds one cluster's share to this replica's calls, until the function that it returns is called.
func (q *quota) use() (done func()) {
	q.change(+1)
	return func() { q.change(-1) }
}

func (q *quota) change(reading int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reading += reading
	q.limiter.SetLimit(rate.Limit(q.callsPerSecond * float64(max(q.reading, 1)) / float64(q.clusters)))
}

// wait returns when it is the caller's turn. Callers are served in the order in which they came.
func (q *quota) wait(ctx context.Context) error {
	// The limiter fixes a caller's turn by the rate at the time of asking, and at a start that rate
	// is still growing. So the wait is taken in short steps, by one caller at a time.
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for !q.limiter.Allow() {
		missing := time.Duration((1 - q.limiter.Tokens()) / float64(q.limiter.Limit()) * float64(time.Second))
		if err := source.Sleep(ctx, min(missing, 250*time.Millisecond)); err != nil {
			return err
		}
	}
	return nil
}
