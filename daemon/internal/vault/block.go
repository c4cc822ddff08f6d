package vault

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// A block is some entries, compressed and then sealed. Their heads are sealed apart from their bodies,
// so that a search opens only the heads. A parcel is one or more blocks, end to end.
//
//	format (1 byte)  codec (1)  salt (16)  length of heads (4)  length of bodies (4)  heads  bodies
//
// This layout, and that of a head in head.go, are a stored format.
const (
	blockFormat = 1
	saltAt      = 2
	lengthsAt   = saltAt + 16
	blockHeader = lengthsAt + 8

	// blockSize is how many bytes of entries fill a block, before compression.
	blockSize = 1 << 20
)

// codec says how a block is compressed.
type codec byte

const (
	quick codec = 1 // S2, for the inbox, since a batch waits for it
	tight codec = 2 // Zstandard
)

var (
	errDamaged     = errors.New("a block is damaged")
	errNewerFormat = fmt.Errorf("the vault was written by a newer kubewitness; this one reads format %d", blockFormat)

	headsNonce, bodiesNonce = []byte("heads\x00\x00\x00\x00\x00\x00\x00"), []byte("bodies\x00\x00\x00\x00\x00\x00")
)

// These fail only for bad options. AES-GCM makes Zstandard's own checksum needless.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(blockSize), zstd.WithEncoderCRC(false))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2))
		return d
	})
)

func (c codec) compress(to, data []byte) []byte {
	if c == tight {
		return encoder().EncodeAll(data, to[:0])
	}
	return s2.Encode(to[:cap(to)], data)
}

func (c codec) expand(to, data []byte) ([]byte, error) {
	if c == tight {
		return decoder().DecodeAll(data, to[:0])
	}
	return s2.Decode(to[:cap(to)], data)
}

// packer makes blocks. Its memory serves one block after another.
type packer struct {
	heads, bodies, compressed []byte
	entries                   int
}

func (p *packer) add(e *entry) {
	p.heads, p.bodies = appendHead(p.heads, e), append(p.bodies, e.Body...)
	p.entries++
}

func (p *packer) isFull() bool { return len(p.heads)+len(p.bodies) >= blockSize }

func (p *packer) reset() { p.heads, p.bodies, p.entries = p.heads[:0], p.bodies[:0], 0 }

// seal returns the entries so far as a block, and starts a new one.
func (p *packer) seal(key *Key, c codec) []byte {
	var header [blockHeader]byte
	header[0], header[1] = blockFormat, byte(c)
	rand.Read(header[saltAt:lengthsAt])
	sealer, block := key.forBlock(header[saltAt:lengthsAt]), header[:]
	for i, section := range []struct{ nonce, data []byte }{{headsNonce, p.heads}, {bodiesNonce, p.bodies}} {
		start := len(block)
		p.compressed = c.compress(p.compressed, section.data)
		block = sealer.Seal(block, section.nonce, p.compressed, header[:lengthsAt])
		binary.BigEndian.PutUint32(block[lengthsAt+4*i:], uint32(len(block)-start))
	}
	p.reset()
	return block
}

// unpacker reads blocks. Its memory serves one block after another.
type unpacker struct {
	key            *Key
	opened, bodies []byte

	// These are of the block in hand. sealedBodies is nil once bodies has been filled from it.
	header, sealedBodies []byte
	opener               cipher.AEAD
}

// each visits the entries of a parcel, without their bodies. An entry is valid only during its visit.
// A damaged block costs only itself, and makes the result errDamaged.
func (u *unpacker) each(parcel []byte, visit func(*entry) error) error {
	var damage error
	for first := true; first || len(parcel) > 0; first = false {
		if len(parcel) < blockHeader {
			return errDamaged
		}
		headsEnd := blockHeader + int64(binary.BigEndian.Uint32(parcel[lengthsAt:]))
		end := headsEnd + int64(binary.BigEndian.Uint32(parcel[lengthsAt+4:]))
		if end > int64(len(parcel)) {
			return errDamaged
		}
		u.header, u.sealedBodies = parcel[:lengthsAt], parcel[headsEnd:end]
		if err := u.eachInBlock(parcel[blockHeader:headsEnd], visit); errors.Is(err, errDamaged) {
			damage = err
		} else if err != nil {
			return err
		}
		parcel = parcel[end:]
	}
	return damage
}

func (u *unpacker) eachInBlock(sealedHeads []byte, visit func(*entry) error) error {
	u.opener = u.key.forBlock(u.header[saltAt:])
	heads, err := u.open(nil, headsNonce, sealedHeads)
	if err != nil {
		return err
	}
	if u.header[0] > blockFormat { // It has been authenticated, so this is no damage.
		return errNewerFormat
	}
	r := headReader{rest: string(heads)}
	var e entry
	for offset := 0; r.rest != ""; offset += e.size {
		if !r.read(&e) {
			return errDamaged
		}
		e.offset = offset
		if err := visit(&e); err != nil {
			return err
		}
	}
	return nil
}

// body gives the body of the entry that is being visited. It is valid until the next block is read.
func (u *unpacker) body(e *entry) (body []byte, err error) {
	if e.size == 0 {
		return nil, nil
	}
	if u.sealedBodies != nil {
		if u.bodies, err = u.open(u.bodies, bodiesNonce, u.sealedBodies); err != nil {
			return nil, err
		}
		u.sealedBodies = nil
	}
	if e.offset+e.size > len(u.bodies) {
		return nil, errDamaged
	}
	return u.bodies[e.offset:][:e.size], nil
}

func (u *unpacker) open(to, nonce, sealed []byte) (data []byte, err error) {
	if u.opened, err = u.opener.Open(u.opened[:0], nonce, sealed, u.header); err == nil {
		data, err = codec(u.header[1]).expand(to, u.opened)
	}
	if err != nil {
		return nil, errDamaged
	}
	return data, nil
}
