package record

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// ErrNewer is wrapped by errors about data that a later release wrote.
var ErrNewer = errors.New("written by a newer kubewitness")

var encoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.UserBufferEncMode()

// The decoder accepts invalid UTF-8 because names come from clients, and are stored as they came.
var decoder, _ = cbor.DecOptions{
	MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid,
}.DecMode()

// Marshal writes one byte for the format's version, and then v as CBOR. Journal entries and
// snapshots are both stored so. A good guess at the size saves growing the buffer.
func Marshal(version byte, v any, sizeHint int) ([]byte, error) {
	buffer := bytes.NewBuffer(append(make([]byte, 0, 64+sizeHint), version))
	err := encoder.MarshalToBuffer(v, buffer)
	return buffer.Bytes(), err
}

// SplitVersion separates what Marshal wrote into the version and the CBOR. It refuses a version
// above newest.
func SplitVersion(data []byte, newest byte) (version byte, body []byte, err error) {
	switch {
	case len(data) == 0 || data[0] == 0:
		return 0, nil, errors.New("no format version")
	case data[0] > newest:
		return 0, nil, fmt.Errorf("format version %d was %w; this one reads up to %d", data[0], ErrNewer, newest)
	}
	return data[0], data[1:], nil
}

// Unmarshal reads the CBOR that SplitVersion gave.
func Unmarshal(body []byte, v any) error { return decoder.Unmarshal(body, v) }

// MarshalTo adds v to a buffer as CBOR, with no version.
func MarshalTo(buffer *bytes.Buffer, v any) error { return encoder.MarshalToBuffer(v, buffer) }

// UnmarshalFirst reads the first item of some CBOR, and gives what follows it.
func UnmarshalFirst(data []byte, v any) (rest []byte, err error) {
	return decoder.UnmarshalFirst(data, v)
}
