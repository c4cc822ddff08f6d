package testenv

import (
	"math/rand/v2"
	"os"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// Damage is one way in which a disk spoils a file.
type Damage string

// The kinds of damage.
const (
	FlipBit     Damage = "a flipped bit"
	ZeroSector  Damage = "a sector of zeros"
	NoiseSector Damage = "a sector of noise"
	CutShort    Damage = "a file cut short"
	RemoveFile  Damage = "a missing file"
)

// Damages lists every kind.
var Damages = []Damage{FlipBit, ZeroSector, NoiseSector, CutShort, RemoveFile}

// Do spoils a file that is not empty at a random place, and returns the range of bytes that it hit.
func (d Damage) Do(file string, random *rand.Rand) (start, end int) {
	data := must.Get(os.ReadFile(file))
	start = random.IntN(len(data))
	end = min(start+512, len(data))
	switch d {
	case FlipBit:
		data[start] ^= 1 << random.IntN(8)
		end = start + 1
	case ZeroSector:
		clear(data[start:end])
	case NoiseSector:
		for i := start; i < end; i++ {
			data[i] = byte(random.Uint32())
		}
	case CutShort:
		data, end = data[:start], len(data)
	case RemoveFile:
		must.Do(os.Remove(file))
		return 0, len(data)
	}
	must.Do(os.WriteFile(file, data, 0o600))
	return start, end
}
