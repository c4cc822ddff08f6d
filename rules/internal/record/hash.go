package record

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Hash combines a number and some strings. It is part of the stored format.
func Hash(seed uint64, parts ...string) uint64 {
	const prime = 0x9e3779b97f4a7c15
	h := (seed + 1) * prime
	for _, p := range parts {
		h = (bits.RotateLeft64(h, 31) ^ xxhash.Sum64String(p)) * prime
	}
	return h ^ h>>32
}

// PeriodKey is a key for what a name did in one period of time, such as a second. Later periods have higher
// keys, until the count of periods passes a multiple of 2³². It is part of the stored format.
func PeriodKey(t, period Time, name string) uint64 {
	return uint64(t/period)<<32 | Hash(0, name)>>32
}

// UID hashes a UID, keeping zero for none.
func UID(uid string) uint64 {
	if uid == "" {
		return 0
	}
	return Hash(0, uid)
}
