package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// answerTime is how long Ask waits for a replica that does not answer.
const answerTime = 2 * time.Second

// Answer makes this replica answer what any replica asks on a subject, until the connection closes.
func (f *Fleet) Answer(subject string, answer func(question []byte) []byte) error {
	_, err := f.Conn.Subscribe(subject, func(m *nats.Msg) {
		_ = m.Respond(answer(m.Data)) // The asker counts an answer that is lost as missing.
	})
	return err
}

// Ask puts a question to every live replica, this one too. It also says how many did not answer in time.
func (f *Fleet) Ask(ctx context.Context, subject string, question []byte) (answers [][]byte, missing int, err error) {
	f.mu.Lock()
	live := max(len(f.members), 1)
	f.mu.Unlock()
	inbox, err := f.Conn.SubscribeSync(f.Conn.NewInbox())
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = inbox.Unsubscribe() }() // fails only on a closed connection
	if err := f.Conn.PublishRequest(subject, inbox.Subject, question); err != nil {
		return nil, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	for len(answers) < live {
		m, err := inbox.NextMsgWithContext(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return nil, 0, err
		}
		answers = append(answers, m.Data)
	}
	return answers, live - len(answers), nil
}
