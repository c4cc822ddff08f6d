package webhook

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	// Reading a body holds memory in step with its largest event, so only a few large ones are read at once.
	largeBody = 4 << 20
	maxLarge  = 4
	// A huge one may be a single deletecollection of 100,000 pods. Those are read one at a time.
	hugeBody = 48 << 20
	// firstBytes are read before a request takes its slot.
	firstBytes = 32 << 10
	// queueTime is how long a request waits for its turn before it is told to come back.
	queueTime = 3 * time.Second
	// A sender may pause for stallTime, and take bodyTime in all.
	stallTime = 10 * time.Second
	bodyTime  = time.Minute
)

// buffers hold the first bytes of bodies. For a small batch, a new one would be most of what is allocated.
var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, firstBytes) }}

// slots bound the requests being read. Each cluster has its own beside the shared ones, so that
// a flood from one leaves room for the others.
type slots struct{ all, large chan struct{} }

func newSlots(all, large int) slots {
	return slots{make(chan struct{}, all), make(chan struct{}, large)}
}

// body reads a request within its limits.
type body struct {
	reader   io.Reader
	buffered *bufio.Reader // from the pool; reader reads through it
	// failure is why reading was cut short, if not for what the body says.
	failure error

	ctx     context.Context
	handler *Handler
	sender  *sender
	held    []chan struct{}
	large   bool
	huge    bool
	size    int64
}

func (h *Handler) openBody(w http.ResponseWriter, r *http.Request, from *sender) (*body, error) {
	b := &body{ctx: r.Context(), handler: h, sender: from}
	if r.ContentLength > int64(h.Config.Webhook.MaxBody) {
		return nil, b.tooLarge()
	}
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity", "gzip", "x-gzip":
	default:
		return nil, Refuse(http.StatusUnsupportedMediaType, "the only Content-Encoding read is gzip")
	}
	// A sender that stalls at the start, or sends its little slowly, holds no slot.
	b.buffered = buffers.Get().(*bufio.Reader)
	b.buffered.Reset(&rawBody{body: b, reader: r.Body, control: http.NewResponseController(w), end: time.Now().Add(bodyTime)})
	_, _ = b.buffered.Peek(firstBytes) // The body may be shorter, and any other error is in b.failure.
	if b.failure != nil {
		b.release()
		return nil, b.failure
	}
	// A large body waits for its own kind first, so that it keeps no small one waiting.
	wanted := []chan struct{}{from.slots.all, h.slots.all}
	b.large = r.ContentLength > largeBody
	if b.large {
		wanted = append([]chan struct{}{from.slots.large, h.slots.large}, wanted...)
	}
	err := b.acquire(wanted...)
	if err == nil {
		err = b.inflate()
	}
	if err != nil {
		b.release()
		return nil, err
	}
	return b, nil
}

// inflate undoes gzip here, so that the limits count what comes out. Forwarders do not all label it.
func (b *body) inflate() error {
	for layers, buffered := 0, b.buffered; ; layers++ {
		b.reader = buffered
		if magic, _ := buffered.Peek(2); string(magic) != "\x1f\x8b" { // a short body is not gzip
			return b.failure
		} else if layers == 2 {
			return Refuse(http.StatusBadRequest, "the body is compressed more than twice")
		}
		plain, err := gzip.NewReader(buffered)
		if err != nil {
			return Refuse(http.StatusBadRequest, "damaged gzip data: %v", err)
		}
		buffered = bufio.NewReader(plain)
	}
}

func (b *body) acquire(wanted ...chan struct{}) error {
	deadline := time.Now().Add(queueTime)
	for _, slot := range wanted {
		if !b.take(slot, deadline) {
			return Refuse(http.StatusTooManyRequests, "too many requests are being read at once")
		}
		b.held = append(b.held, slot)
	}
	return nil
}

func (b *body) countAsLarge() error {
	if !b.large && b.failure == nil {
		b.large, b.failure = true, b.acquire(b.sender.slots.large, b.handler.slots.large)
	}
	return b.failure
}

// take reports whether it got a slot by the deadline.
func (b *body) take(slot chan struct{}, deadline time.Time) bool {
	// A slot is nearly always free, and to set a timer would wake another thread.
	select {
	case slot <- struct{}{}:
		return true
	default:
	}
	select {
	case slot <- struct{}{}:
		return true
	case <-time.After(time.Until(deadline)):
	case <-b.ctx.Done():
	}
	return false
}

// release frees the body's slots and its buffer. Call it once, and do not read afterwards.
func (b *body) release() {
	for _, slot := range b.held {
		<-slot
	}
	b.held = nil
	b.buffered.Reset(nil)
	buffers.Put(b.buffered)
}

func (b *body) tooLarge() error {
	return Refuse(http.StatusRequestEntityTooLarge, "the body is larger than %s (webhook.maxBody)", b.handler.Config.Webhook.MaxBody)
}

// Read fails only with a *Refusal.
func (b *body) Read(p []byte) (int, error) {
	if b.failure != nil {
		return 0, b.failure
	}
	n, err := b.reader.Read(p)
	b.size += int64(n)
	switch {
	case b.failure != nil: // The raw body has failed.
	case err != nil && !errors.Is(err, io.EOF):
		b.failure = Refuse(http.StatusBadRequest, "damaged gzip data: %v", err)
	case b.size > int64(b.handler.Config.Webhook.MaxBody):
		b.failure = b.tooLarge()
	case b.size > largeBody && !b.large:
		b.failure = b.countAsLarge()
	case b.size > hugeBody && !b.huge:
		b.huge, b.failure = true, b.acquire(b.handler.huge)
	}
	if b.failure != nil {
		return 0, b.failure
	}
	return n, err
}

// rawBody is the body as it arrives, before any decompression. It cuts off a slow sender, whose request holds a slot.
type rawBody struct {
	body     *body
	reader   io.Reader
	control  *http.ResponseController
	end      time.Time
	extended time.Time
	size     int64
	ended    bool
}

func (w *rawBody) Read(p []byte) (int, error) {
	if w.ended {
		return 0, io.EOF
	}
	if now := time.Now(); now.Sub(w.extended) > time.Second {
		w.extended = now
		if err := w.control.SetReadDeadline(now.Add(min(stallTime, w.end.Sub(now)))); err != nil {
			return 0, err
		}
	}
	n, err := w.reader.Read(p)
	w.size += int64(n)
	switch {
	case w.size > int64(w.body.handler.Config.Webhook.MaxBody):
		w.body.failure = w.body.tooLarge()
		return 0, w.body.failure
	case errors.Is(err, os.ErrDeadlineExceeded):
		w.body.failure = Refuse(http.StatusRequestTimeout, "the body came too slowly")
	case errors.Is(err, io.EOF):
		w.ended = true
	case err != nil:
		w.body.failure = Refuse(http.StatusBadRequest, "the body was cut short: %v", err)
	}
	return n, err
}
