package lookahead

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxGzipLayers allows for a gzipped file that was compressed again on its way, as Firehose does.
const maxGzipLayers = 2

// Open is New for input that may be gzipped, or in UTF-16 with a byte-order mark. The reader gives it as plain UTF-8.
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
	// UTF-8, which is nearly all input, is spared the copying.
	if mark := string(in.Head(2)); mark == "\xff\xfe" || mark == "\xfe\xff" {
		in = New(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), make([]byte, cap(buf)))
	}
	return in, nil
}

// ReadFunc makes an io.Reader of a function.
type ReadFunc func([]byte) (int, error)

func (f ReadFunc) Read(p []byte) (int, error) { return f(p) }
