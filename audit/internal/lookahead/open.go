package lookahead

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
)

// maxGzipLayers allows for a gzipped file that was compressed again on its way, as Firehose does.
const maxGzipLayers = 2

// Open is New for input that may be gzipped or in UTF-16: the reader gives it as plain UTF-8.
// If limit is not nil, decompressed data is read through the reader that it returns.
func Open(r io.Reader, buf []byte, limit func(io.Reader) io.Reader) (*Reader, error) {
	in := New(r, buf)
	for range maxGzipLayers {
		if !bytes.HasPrefix(in.Peek(2), []byte("\x1f\x8b")) {
			break
		}
		z, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("gzip header: %w", err)
		}
		var plain io.Reader = z
		if limit != nil {
			plain = limit(z)
		}
		in = New(plain, make([]byte, cap(buf)))
	}
	if order, ok := utf16Order(in.Head(4)); ok {
		in = New(unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(in), make([]byte, cap(buf)))
	}
	return in, nil
}

// utf16Order knows UTF-16 by its byte-order mark, or by the zero bytes of two ASCII characters.
func utf16Order(b []byte) (order unicode.Endianness, ok bool) {
	switch {
	case len(b) < 4, b[2] == 0 && b[3] == 0: // UTF-32 begins as UTF-16 does
		return order, false
	case b[0] == 0xff && b[1] == 0xfe, b[0] != 0 && b[1] == 0 && b[2] != 0 && b[3] == 0:
		return unicode.LittleEndian, true
	case b[0] == 0xfe && b[1] == 0xff, b[0] == 0 && b[1] != 0 && b[2] == 0 && b[3] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}

// ReadFunc makes an io.Reader of a function.
type ReadFunc func([]byte) (int, error)

func (f ReadFunc) Read(p []byte) (int, error) { return f(p) }
