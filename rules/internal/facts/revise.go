package facts

import (
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/operators"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// A program's deletion is handed on at once, with the party that is known then. The evidence that it
// acted for someone else often comes later. So such deletions are kept for a while as provisional,
// and their parties are worked out again whenever something arrives that bears on them.

// maxProvisional bounds the deletions that can still be revised. The oldest simply keep their party.
const maxProvisional = 5000

// provisional is a deletion whose party may change.
type provisional struct {
	arrived     record.Time
	observation *Observation
	// root is its cause, or nil if there is none. Only a volume can get one later.
	root *candidate
	// byProgram is set if only a program's trigger can give it a party. It is worked out once, because
	// in a storm every batch looks at thousands of these again.
	byProgram bool
	// untriggered is set on such a deletion once it has been found to have no trigger. Only new evidence
	// about programs can change that, so no other record makes it worth another look.
	untriggered bool
}

// news says from which times on some records may have changed parties. A zero means that they have not.
type news struct {
	// evidence is for what package operators has learned, and steps for the other requests of a chain.
	evidence, steps record.Time
}

func newProvisional(arrived record.Time, o *Observation, root *candidate) provisional {
	byProgram := root == nil && operators.IsProgram(o.Request.Actor) && !followsClaim(o.Request, o.Object)
	return provisional{arrived: arrived, observation: o, root: root, byProgram: byProgram}
}

// mayBeRevised reports whether a program stands between a deletion and its party. A rollout's deletions
// do not wait for their cause, so they may be revised too, unless a change that fits well is already known.
func mayBeRevised(r *record.Request, o *record.Object, l link) bool {
	if controller := r.Actor.Controller; kube.ScalesPods(controller) {
		return controller == daemonSetController || l.root == nil || !l.root.precedes(r, collectorDelay)
	}
	if l.root != nil && l.root.Request.Verb != "update" && l.root.Request.Verb != "patch" && operators.IsProgram(l.root.Request.Actor) {
		return true
	}
	return operators.IsProgram(r.Actor) || followsClaim(r, o)
}

func (f *Facts) keepProvisional(o *Observation, l link) {
	if f.tooOld(o.Time) {
		return
	}
	f.provisional = append(f.provisional, newProvisional(f.now, o, l.root))
	f.dropProvisional(len(f.provisional) - maxProvisional)
}

func (f *Facts) dropProvisional(n int) {
	if n > 0 {
		clear(f.provisional[:n])
		f.provisional = f.provisional[n:]
	}
}

func (f *Facts) expireProvisional() {
	n := 0
	for n < len(f.provisional) && f.provisional[n].arrived < f.now-operators.Memory {
		n++
	}
	f.dropProvisional(n)
}

// revise works out the parties that some news may have changed, and hands on the deletions whose party has.
func (f *Facts) revise(n news) {
	if n == (news{}) {
		return
	}
	from := record.Earliest(n.evidence, n.steps) - clockSkew
	// Nothing happens after it arrives, so the older part of the list need not be looked at.
	first, _ := slices.BinarySearchFunc(f.provisional, from, func(p provisional, t record.Time) int { return int(p.arrived - t) })
	var before, after []*Observation
	type cause struct {
		request uint64
		name    string
		certain bool
	}
	known := map[cause]*record.Party{} // The pods of one workload share their party.
	for i := first; i < len(f.provisional); i++ {
		p := &f.provisional[i]
		o := p.observation
		if p.untriggered && (n.evidence == 0 || o.Time < n.evidence-clockSkew) || o.Time < from {
			continue
		}
		if p.root == nil && o.Resource == "persistentvolumes" {
			f.findLateCause(p)
		}
		var party *record.Party
		switch l := p.link(); {
		case p.byProgram:
			triggers, certain := f.operators.Triggers(o.Request, o.Object)
			party, p.untriggered = f.partyOfTriggers(o.Request, o.Object, triggers, certain, 0), len(triggers) == 0
		case kube.ScalesPods(o.Request.Actor.Controller):
			party = f.partyOf(o.Request, o.Object, f.explain(o.Request, o.Object, 0), 0)
		case l.root == nil || o.Resource == "persistentvolumes":
			party = f.partyOf(o.Request, o.Object, l, 0)
		default:
			key := cause{l.root.Request.ID, l.root.Object.Name, l.certain}
			if known[key] == nil {
				known[key] = f.partyOf(o.Request, o.Object, l, 0)
			}
			party = known[key]
		}
		if party != o.Party && party.Hash() != o.Party.Hash() {
			p.observation = f.withParty(p.observation, party)
		}
		if p.observation != o {
			before, after = append(before, o), append(after, p.observation)
		}
	}
	if len(after) > 0 {
		f.out.Revise(before, after)
	}
}

// findLateCause looks again for the cause of a volume's deletion. That deletion does not wait, so it
// may have arrived before its claim's.
func (f *Facts) findLateCause(p *provisional) {
	revised := *p.observation
	if l := f.explain(revised.Request, revised.Object, 0); l.root != nil {
		revised.Cause, revised.Cascade = l.cause(), true
		*p = newProvisional(p.arrived, &revised, l.root)
	}
}

func (p *provisional) link() link {
	if p.root == nil {
		return link{}
	}
	return link{root: p.root, certain: p.observation.Cause.Certain, text: p.observation.Cause.Text}
}

// withParty gives a copy of an observation with another party. It is compared with that party's routine.
func (f *Facts) withParty(o *Observation, party *record.Party) *Observation {
	revised := *o
	revised.Party = party
	if revised.RoutineRequest().Actor.User != o.RoutineRequest().Actor.User && !o.Object.Finished {
		revised.Routine = f.learnRoutine(&revised, 1)
	}
	f.claims.noteParty(&revised)
	return &revised
}

// rememberForParties notes what a record shows of who is behind other deletions, and adds that to the news.
func (f *Facts) rememberForParties(r *record.Record, n *news) {
	n.evidence = record.Earliest(n.evidence, f.operators.Remember(r))
	// A step in the middle of a chain may arrive after both of its ends.
	isStep := r.Kind == record.Deletion && r.Resource != "pods" || r.Kind == record.Change || r.Write != nil && r.Write.ChangesLabels
	if f.rememberClaim(r) || isStep {
		n.steps = record.Earliest(n.steps, r.Start)
	}
}
