package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// This file declares what is stored, apart from the structs that work with it. A name in quotes or
// in a tag here is part of the format: add new ones freely, but never change or reuse one.

const (
	// format is the version of the streams' layout and headers.
	format = 1
	// A lease record has format 1 until it names a checkpoint that is an S2 stream, and not one S2 block.
	firstLeaseFormat, streamedLeaseFormat = 1, 2
	// formatKey is where a stream's metadata has its format.
	formatKey = "kubewitness.format"
)

// Headers of the messages in output streams.
const (
	// These two are the message's outputID.
	positionHeader = "Kubewitness-Position"
	indexHeader    = "Kubewitness-Index"
	// These tell a subscriber which alert a message is about, and its status.
	idHeader     = "Kubewitness-Alert"
	statusHeader = "Kubewitness-Status"
)

// Headers of an outline: the first and last sequences of its run, and when the run's stream was created.
const (
	throughHeader = "Kubewitness-Through"
	firstHeader   = "Kubewitness-First"
	createdHeader = "Kubewitness-Stream-Created"
)

var errDamagedLease = errors.New("it cannot be read")

// leaseRecord is a lease and its holder's progress in one message, which is changed only by
// compare-and-set. Once a replica has written its name there, no former holder can save a
// checkpoint, and so none can trim the journal.
type leaseRecord struct {
	Format int    `json:"format"`
	Holder string `json:"holder,omitempty"`
	// Term is random, and new each time that the lease is acquired.
	Term string `json:"term,omitempty"`

	// Position and Settled are those of the checkpoint.
	Position uint64    `json:"position,omitempty"`
	Settled  time.Time `json:"settled,omitzero"`
	// Chunks are the sequences of the messages that hold the compressed snapshot, and CRC is its checksum.
	Chunks []uint64 `json:"chunks,omitempty"`
	CRC    uint32   `json:"crc,omitempty"`
	// SnapshotBytes is the snapshot's size before compression.
	SnapshotBytes int `json:"snapshotBytes,omitempty"`
	// Shrinks are what the engine was told since the checkpoint, beside its journal.
	Shrinks []Shrink `json:"shrinks,omitempty"`

	// Published has, by stream, the last output that subscribers were sent.
	Published map[string]storedOutputID `json:"published,omitempty"`

	// Bookmark is how far a job other than correlating has got, in that job's own format.
	Bookmark []byte `json:"bookmark,omitempty"`
}

// storedOutputID is an outputID in a lease record.
type storedOutputID struct {
	Position uint64 `json:"position"`
	Index    uint64 `json:"index"`
}

func decodeLeaseRecord(data []byte) (leaseRecord, error) {
	// The version is read alone first, since a newer format may give the other fields new types.
	var version struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(data, &version) == nil && version.Format > streamedLeaseFormat {
		return leaseRecord{}, readable(version.Format, streamedLeaseFormat)
	}
	var r leaseRecord
	if json.Unmarshal(data, &r) != nil {
		return leaseRecord{}, errDamagedLease
	}
	return r, nil
}

// readable refuses a format that a later release wrote.
func readable(found, newest int) error {
	if found > newest {
		return fmt.Errorf("stored in format %d by a newer kubewitness; this one reads format %d", found, newest)
	}
	return nil
}
