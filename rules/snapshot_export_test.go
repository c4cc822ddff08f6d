package rules

import "bytes"

// Snapshot gives in one piece what WriteSnapshot writes.
func (e *Engine) Snapshot() ([]byte, error) {
	var whole bytes.Buffer
	err := e.WriteSnapshot(&whole)
	return whole.Bytes(), err
}

// RestoreEngine is ReadEngine for a snapshot in one piece.
func RestoreEngine(snapshot []byte) (*Engine, error) { return ReadEngine(bytes.NewReader(snapshot)) }
