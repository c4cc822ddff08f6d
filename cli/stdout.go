package cli

import (
	"fmt"
	"io"
	"sync"
)

// checkedWriter is every command's standard output. It remembers the first write that failed, so
// that a command that does not check each of its writes still exits with an error on a full disk.
type checkedWriter struct {
	io.Writer
	mu  sync.Mutex
	err error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.Writer.Write(p)
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("the output is not complete: %w", err)
	}
	return n, err
}

// failure returns the error of the first write that failed, or nil.
func (w *checkedWriter) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}
