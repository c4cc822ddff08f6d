package admin

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/semaphore"
)

// An answer can take a hundred megabytes, and its reader may be slow. So a request keeps its turn among
// the searches until its answer has been written to a spool, where it is compressed. The turn is then
// free for the next question, and only the compressed bytes wait for the reader.
//
// When the spools are full, an answer goes straight to its reader, and keeps its turn for that long.

const (
	// maxSpooled bounds the compressed bytes in all spools together.
	maxSpooled = 64 << 20
	// unspooled is the start of an answer, which the socket takes at once. Most answers are no longer.
	unspooled = 32 << 10
	// spooledAtOnce is how much is compressed at a time.
	spooledAtOnce = 64 << 10
)

// Spool keeps slow readers from holding on to memory, or to the turns that Throttle gives out.
func Spool(next http.Handler) http.Handler {
	return spoolWithin(semaphore.NewWeighted(maxSpooled), next)
}

func spoolWithin(room *semaphore.Weighted, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/debug/") { // A profile needs the server's own writer.
			next.ServeHTTP(w, r)
			return
		}
		s := &spool{ResponseWriter: w, room: room}
		defer s.discard()
		func() {
			var turn requestTurn
			defer turn.end()
			next.ServeHTTP(s, r.WithContext(context.WithValue(r.Context(), requestTurnKey{}, &turn)))
		}()
		_ = s.drain() // The reader has gone.
	})
}

// spool is a ResponseWriter that waits for its reader only if there is no room.
type spool struct {
	http.ResponseWriter
	room    *semaphore.Weighted
	written int
	open    bytes.Buffer
	blocks  [][]byte // each takes its length of room
	scratch []byte
}

func (s *spool) Write(p []byte) (int, error) {
	if s.written += len(p); s.written <= unspooled {
		return s.ResponseWriter.Write(p)
	}
	for rest := p; len(rest) > 0; {
		n, _ := s.open.Write(rest[:min(len(rest), spooledAtOnce-s.open.Len())])
		if rest = rest[n:]; s.open.Len() < spooledAtOnce {
			break
		}
		s.scratch = s2.Encode(s.scratch, s.open.Bytes())
		if s.room.TryAcquire(int64(len(s.scratch))) {
			s.blocks = append(s.blocks, bytes.Clone(s.scratch))
			s.open.Reset()
		} else if err := s.drain(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// drain sends all that is waiting.
func (s *spool) drain() (err error) {
	for len(s.blocks) > 0 {
		if s.scratch, err = s2.Decode(s.scratch, s.blocks[0]); err != nil {
			return err
		}
		s.dropBlock()
		if _, err := s.ResponseWriter.Write(s.scratch); err != nil {
			return err
		}
	}
	_, err = io.Copy(s.ResponseWriter, &s.open)
	return err
}

func (s *spool) dropBlock() {
	s.room.Release(int64(len(s.blocks[0])))
	s.blocks[0], s.blocks = nil, s.blocks[1:]
}

func (s *spool) discard() {
	for len(s.blocks) > 0 {
		s.dropBlock()
	}
}

type requestTurnKey struct{}

// requestTurn is the one turn that serves all the questions of a request.
type requestTurn struct {
	mu    sync.Mutex
	taken chan struct{} // the turns of which it has one, or nil
}

func (t *requestTurn) take(ctx context.Context, turns chan struct{}) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken != nil {
		return nil
	}
	select {
	case turns <- struct{}{}:
		t.taken = turns
		return nil
	case <-ctx.Done():
		return errBusy
	}
}

func (t *requestTurn) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken != nil {
		<-t.taken
		t.taken = nil
	}
}
