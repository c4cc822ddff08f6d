package lang

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/cel-go/common/types"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	maxWeight = 1_000_000
	// maxKeyPart is the length of the longest part of a key that is kept whole.
	maxKeyPart = 256
)

// Verdict is what a rule's expressions make of an observation.
type Verdict struct {
	// Unmet is the condition that did not hold, and Err the failure of an expression. If either is
	// set, the fields below mean nothing.
	Unmet *Expr
	Err   error
	// Key names the window or the deadline to which the observation belongs.
	Key string
	// AlsoUnder is a second window in which it is counted, or is empty.
	AlsoUnder string

	// Identity is the hash of a window's `distinct`, or zero if the rule has none.
	Identity uint64
	// Weight is how much the observation counts in its window.
	Weight int
	// AtOnce is set if the observation fires its window alone.
	AtOnce bool

	// Opens and Closes say what the observation does to its deadline.
	Opens, Closes bool
	// Since is the time from which the deadline runs, or zero if the rule does not say.
	Since record.Time
}

// Judge gives one rule's verdicts. It is for one goroutine, and its zero value is ready for use.
//
// Deletions come in long runs that differ only in what the rule does not read, such as a pod's name.
// So a Judge keeps its last verdict, and gives it again while the variables that it rests on stay the same.
// Those are only the ones that were read: once a condition has failed, the later ones do not matter.
type Judge struct {
	last, next Scope       // Both are fields so that comparing them allocates nothing.
	read       []*variable // by the last verdict
	verdict    Verdict
}

// Verdict judges an observation. The result is valid until the next call.
func (j *Judge) Verdict(r *Rule, o *facts.Observation) *Verdict {
	j.next = r.Scope(o)
	if !j.sameInputs(r) {
		j.last, j.read = j.next, j.read[:0]
		j.last.read = &j.read
		j.verdict = r.verdict(&j.last)
	}
	return &j.verdict
}

func (j *Judge) sameInputs(r *Rule) bool {
	// A request has fields too, which are not compared.
	if j.last.rule != r || j.next.Source == facts.Requests {
		return false
	}
	for _, input := range j.read {
		if input.equalIn == nil || !input.equalIn(&j.last, &j.next) {
			return false
		}
	}
	return true
}

func (r *Rule) verdict(s *Scope) Verdict {
	if unmet, err := firstUnmet(r.engineConditions, s); unmet != nil {
		return Verdict{Unmet: unmet, Err: err}
	}
	key, keyErr := joinKey(r.key, s)
	alsoUnder, alsoUnderErr := joinKey(r.alsoUnder, s)
	atOnce, atOnceErr := r.atOnce.Bool(s)
	opens, opensErr := r.open.Bool(s)
	closes, closesErr := r.close.Bool(s)
	identity, identityErr := r.identityOf(s)
	weight, weightErr := r.weightOf(s)
	since, sinceErr := evalAs[types.Timestamp](r.since, s)
	return Verdict{
		Err: cmp.Or(keyErr, alsoUnderErr, atOnceErr, opensErr, closesErr, identityErr, weightErr, sinceErr),
		Key: key, AlsoUnder: alsoUnder, Identity: identity, Weight: weight, AtOnce: atOnce,
		Opens: opens, Closes: closes, Since: record.At(since.Time),
	}
}

func (r *Rule) identityOf(s *Scope) (uint64, error) {
	if r.distinct == nil {
		return 0, nil
	}
	identity, err := r.distinct.Text(s)
	return record.Hash(0, identity), err
}

func (r *Rule) weightOf(s *Scope) (int, error) {
	if r.weight == nil {
		return 1, nil
	}
	weight, err := evalAs[types.Int](r.weight, s)
	return int(min(max(weight, 0), maxWeight)), err
}

var escapeKeySeparator = strings.NewReplacer(`\`, `\\`, "|", `\|`)

// joinKey joins a key's parts with "|", leaving out empty ones at the end. Different parts always
// give different keys: a "|" within a part is escaped, and a part that is cut ends in its hash.
func joinKey(key []*Expr, s *Scope) (string, error) {
	const hashDigits = 16
	parts := make([]string, len(key))
	for i, e := range key {
		part, err := e.Text(s)
		if err != nil {
			return "", err
		}
		if len(part) > maxKeyPart {
			part = fmt.Sprintf("%s%016x", text.Cut(part, maxKeyPart-hashDigits), record.Hash(0, part))
		}
		parts[i] = escapeKeySeparator.Replace(part)
	}
	for len(parts) > 1 && parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	return strings.Join(parts, "|"), nil
}
