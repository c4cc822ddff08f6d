package fleet

import (
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	presenceSubject = "kubewitness.replicas"
	beatEvery       = time.Second
	// A replica that has not heard itself for lapseAfter drops its jobs. The others wait longer
	// before they take them, so that two replicas seldom work at one job. The store makes that harmless.
	lapseAfter = 4 * time.Second
	deadAfter  = 6 * time.Second
	// listenFor is how long a replica listens for the others before it takes anything.
	listenFor = 2500 * time.Millisecond
)

// beat says that a replica is alive. It goes over plain NATS, so a thousand leases cost no writes.
type beat struct {
	ID      string `json:"id"`
	Leaving bool   `json:"leaving,omitempty"` // takes no more jobs
	Gone    bool   `json:"gone,omitempty"`
	// Jobs are those that it is working at. A lease in its name for any other is free to take:
	// its release may have failed.
	Jobs []string `json:"jobs,omitempty"`
	// Local are the local jobs that it could take.
	Local []string `json:"local,omitempty"`
	// Refusing is true if the replica has just had to refuse a batch.
	Refusing bool `json:"refusing,omitempty"`
	// Failing are its sources that are failing.
	Failing []string `json:"failing,omitempty"`
	// Receiving and Stalled are its Progress.
	Receiving bool `json:"receiving,omitempty"`
	Stalled   bool `json:"stalled,omitempty"`
	// Time is what its clock says, uncorrected.
	Time time.Time `json:"time,omitzero"`
}

type member struct {
	heard    time.Time
	leaving  bool
	jobs     []string
	local    []string
	failing  []string
	clock    peerClock
	progress Progress
}

func (f *Fleet) announce(gone bool) {
	if f.Alone {
		return
	}
	refusing := time.Since(f.LastRefusal()) < lapseAfter
	f.mu.Lock()
	b := beat{ID: f.id, Leaving: f.leaving, Gone: gone, Refusing: refusing, Failing: slices.Clone(f.failing), Time: time.Now()}
	b.Receiving, b.Stalled = f.progress.Receiving, f.progress.Stalled
	for name, j := range f.jobs {
		if j.turn != nil && j.turn.held.Load() {
			b.Jobs = append(b.Jobs, name)
		}
		if j.Local {
			b.Local = append(b.Local, name)
		}
	}
	f.mu.Unlock()
	if data, err := json.Marshal(b); err == nil {
		_ = f.Conn.Publish(presenceSubject, data) // a beat that fails is one that nobody hears
	}
}

func (f *Fleet) hear(m *nats.Msg) {
	var b beat
	if json.Unmarshal(m.Data, &b) != nil {
		return
	}
	f.noteBeat(b, time.Now())
	if f.agreeOnTime() {
		f.Log.Warn("this replica's clock disagrees with the others', so theirs is used", "offset", f.ClockOffset().Round(time.Second))
	}
}

func (f *Fleet) noteBeat(b beat, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if b.Refusing {
		f.refused = now
	}
	if b.ID == f.id && now.Sub(f.members[f.id].heard) > lapseAfter {
		f.listeningSince = now
	}
	f.members[b.ID] = member{
		heard: now, leaving: b.Leaving, jobs: b.Jobs, local: b.Local, failing: b.Failing,
		clock: f.members[b.ID].clock.after(b.Time, now), progress: Progress{Receiving: b.Receiving, Stalled: b.Stalled},
	}
	if b.Gone {
		delete(f.members, b.ID)
	}
}

// inTouch reports whether this replica has heard the others for long enough to know who they are.
func (f *Fleet) inTouch(now time.Time) bool {
	maps.DeleteFunc(f.members, func(_ string, m member) bool { return now.Sub(m.heard) > deadAfter })
	return f.Alone || now.Sub(f.members[f.id].heard) <= lapseAfter && now.Sub(f.listeningSince) >= listenFor
}

func (f *Fleet) worksAt(id, name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Contains(f.members[id].jobs, name)
}

// mine gives each job to the replica that scores highest for it, so that a replica's coming or
// going moves only its own jobs.
func (f *Fleet) mine(name string) bool {
	if f.Alone {
		return true
	}
	own := score(f.id, name)
	local := f.jobs[name] != nil && f.jobs[name].Local
	for id, m := range f.members {
		able := !local || slices.Contains(m.local, name)
		if able && !m.leaving && score(id, name) > own {
			return false
		}
	}
	return true
}

func score(id, name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name + "/" + id))
	x := h.Sum64()
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15 // FNV alone leaves like names with like high bits
	return x ^ x>>29
}

// LastOutage is when any replica last refused a batch. Its sender will be retrying for a while.
func (f *Fleet) LastOutage() time.Time {
	own := f.LastRefusal()
	f.mu.Lock()
	defer f.mu.Unlock()
	if own.After(f.refused) {
		return own
	}
	return f.refused
}
