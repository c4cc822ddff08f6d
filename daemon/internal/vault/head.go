package vault

import (
	"encoding/binary"
	"time"

	"github.com/kubewitness/kubewitness/restore"
)

// entry is one change in one cluster.
type entry struct {
	cluster string
	restore.Change
	// offset and size say where the body is among its block's bodies, once the entry has been stored.
	offset, size int
}

// A head is all of an entry but its body: its length, and then its texts and numbers in the order below.
// New fields go at the end, where an older reader passes over them.

func (e *entry) texts() [13]*string {
	return [...]*string{
		&e.cluster, &e.Key.Namespace, &e.Key.Group, &e.Key.Resource.Name, &e.Key.Name,
		&e.AuditID, &e.User, &e.Controller, &e.UID, &e.APIVersion, &e.Kind, &e.LabelSelector, &e.FieldSelector,
	}
}

// The bits of a head's flags.
const (
	isTerminating = 1 << iota
	hasReplicas
	choseAddress
	wasReplaced
)

func appendHead(to []byte, e *entry) []byte {
	start := len(to)
	to = append(to, 0, 0, 0, 0)
	for _, text := range e.texts() {
		to = append(binary.AppendUvarint(to, uint64(len(*text))), *text...)
	}
	var flags, replicas, lasted int64
	if !e.ReplacedAt.IsZero() {
		flags, lasted = wasReplaced, e.ReplacedAt.UnixMicro()-e.Time.UnixMicro()
	}
	if e.Terminating {
		flags |= isTerminating
	}
	if e.Replicas != nil {
		flags, replicas = flags|hasReplicas, *e.Replicas
	}
	if e.ChoseAddress {
		flags |= choseAddress
	}
	for _, n := range [...]int64{
		int64(len(e.Body)), int64(e.Action), int64(e.Detail), flags, e.Time.UnixMicro(),
		lasted, e.ResourceVersion, e.Generation, replicas, e.Running, int64(len(e.ChosenPorts)),
	} {
		to = binary.AppendUvarint(to, uint64(n))
	}
	for _, port := range e.ChosenPorts {
		to = binary.AppendUvarint(to, uint64(port))
	}
	if e.Patch != "" {
		to = append(binary.AppendUvarint(to, uint64(len(e.Patch))), e.Patch...)
	}
	binary.BigEndian.PutUint32(to[start:], uint32(len(to)-start-4))
	return to
}

// headReader reads heads without copying their texts, since a search passes over most of them.
type headReader struct {
	rest string
	bad  bool
}

func (r *headReader) read(e *entry) (ok bool) {
	length := r.take(4)
	if r.bad {
		return false
	}
	head := headReader{rest: r.take(int64(binary.BigEndian.Uint32([]byte(length))))}
	*e = entry{}
	for _, text := range e.texts() {
		*text = head.take(head.number())
	}
	e.size, e.Action, e.Detail = int(head.number()), restore.Action(head.number()), restore.Detail(head.number())
	flags := head.number()
	e.Terminating, e.ChoseAddress = flags&isTerminating != 0, flags&choseAddress != 0
	at := head.number()
	e.Time = time.UnixMicro(at).UTC()
	if lasted := head.number(); flags&wasReplaced != 0 {
		e.ReplacedAt = time.UnixMicro(at + lasted).UTC()
	}
	e.ResourceVersion, e.Generation = head.number(), head.number()
	if replicas := head.number(); flags&hasReplicas != 0 {
		e.Replicas = new(replicas)
	}
	e.Running = head.number()
	for ports := head.number(); ports > 0 && !head.bad; ports-- {
		e.ChosenPorts = append(e.ChosenPorts, head.number())
	}
	if head.rest != "" {
		e.Patch = head.take(head.number())
	}
	return !r.bad && !head.bad && e.size >= 0
}

func (r *headReader) take(n int64) (taken string) {
	if n < 0 || n > int64(len(r.rest)) {
		r.bad = true
		return ""
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *headReader) number() int64 {
	n, length := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if length <= 0 {
		r.bad = true
		return 0
	}
	r.rest = r.rest[length:]
	return int64(n)
}
