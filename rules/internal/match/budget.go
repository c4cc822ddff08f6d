package match

import (
	"errors"
	"time"

	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

const (
	// stepsPerBatch is what each rule starts a batch with: five expressions that run to their limit.
	stepsPerBatch = 5 * lang.MaxSteps
	// stepsPerEvent is what a rule has for an event even after it has used those up. It is ample for
	// an object of ordinary size.
	stepsPerEvent = 5000
	// timePerBatch is what all rules together may take. An apiserver waits 30 seconds for its answer.
	timePerBatch = 5 * time.Second
)

var errOutOfTime = errors.New("it was not run, because the rules had used up their time for this batch")

// Budget bounds what the rules may take from one batch. Its zero value is a full budget.
//
// Each rule has steps of its own, so a costly rule takes nothing from another. A rule that has used
// them up still gets a few for each event. So whoever fills a batch with huge objects makes the rule
// fail on those, but cannot hide an ordinary object behind them.
//
// Steps give the same result on every machine, but they do not bound a thousand rules on a starved
// CPU. For that there is also a limit in time, after which no rule runs until the next batch.
type Budget struct {
	stepsLeft map[*lang.Rule]*int
	timeSpent time.Duration
	started   time.Time // of the rule that is running
}

func (b *Budget) outOfTime() bool { return b.timeSpent >= timePerBatch }

// start starts the clock for one rule on one event, and gives the steps that it may take.
func (b *Budget) start(rule *lang.Rule) *int {
	b.started = time.Now()
	if b.stepsLeft == nil {
		b.stepsLeft = map[*lang.Rule]*int{}
	}
	left := b.stepsLeft[rule]
	if left == nil {
		left = new(stepsPerBatch)
		b.stepsLeft[rule] = left
	}
	*left = max(*left, stepsPerEvent)
	return left
}

// stop stops the clock. Time between rules, such as the wait for a slow sender, does not count.
func (b *Budget) stop() { b.timeSpent += time.Since(b.started) }
