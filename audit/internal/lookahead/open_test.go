package lookahead

import (
	"errors"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
)

func TestABadGzipHeaderIsNamed(t *testing.T) {
	_, err := Open(strings.NewReader("\x1f\x8b and then no header"), make([]byte, 64), nil)
	if !errors.Is(err, gzip.ErrHeader) || err.Error() != "gzip header: gzip: invalid header" {
		t.Errorf("got %v", err)
	}
}
