// Package fill sends one period of an apiserver's log files to the daemon's webhook, to close a gap.
//
// Lines go as they stand, so the daemon reads them just as it would have from the apiserver. It uses the
// cluster's own credential, and so lets nobody add events who could not before.
package fill

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"time"
)

const (
	// margin is sent on either side of the period, since batches overlap in time.
	margin = time.Minute
	// seam is the longest time between two files, or at an end of the period, that counts as covered.
	seam       = 15 * time.Second
	batchBytes = 2 << 20
	maxLine    = 256 << 20
)

// Period is a stretch of time.
type Period struct{ From, To time.Time }

// Result says what was sent.
type Result struct {
	Events, Unreadable int
	// Uncovered are the parts of the period that lie in no file's time, oldest first.
	Uncovered []Period
}

// Fill sends the logs' events of a period. Once all are in, it tells the daemon which parts of the period
// the logs cover, since a quiet time has no events to show that.
func Fill(ctx context.Context, webhook *Webhook, period Period, logs []string) (Result, error) {
	var result Result
	var covered []Period
	for _, path := range logs {
		s := sender{webhook: webhook, wanted: Period{period.From.Add(-margin), period.To.Add(margin)}, result: &result}
		if err := s.sendFile(ctx, path); err != nil {
			return result, fmt.Errorf("%s: %w", path, err)
		}
		if from, to := latest(s.met.From, period.From), earliest(s.met.To, period.To); from.Before(to) {
			covered = append(covered, Period{from, to})
		}
	}
	slices.SortFunc(covered, func(a, b Period) int { return a.From.Compare(b.From) })
	reached := period.From
	for _, part := range covered {
		if part.From.Sub(reached) > seam {
			result.Uncovered = append(result.Uncovered, Period{reached, part.From})
		}
		reached = latest(reached, part.To)
		if err := webhook.sayCovered(ctx, part); err != nil {
			return result, err
		}
	}
	if period.To.Sub(reached) > seam || len(covered) == 0 {
		result.Uncovered = append(result.Uncovered, Period{reached, period.To})
	}
	return result, nil
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }

// sender sends one file.
type sender struct {
	webhook *Webhook
	wanted  Period
	result  *Result
	met     Period // from the file's earliest event to its latest
	batch   bytes.Buffer
}

func (s *sender) sendFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err) // The caller names the file.
	}
	defer file.Close()
	in, err := unzipped(file)
	if err != nil {
		return err
	}
	lines, unreadable := bufio.NewScanner(in), 0
	lines.Buffer(nil, maxLine)
	for lines.Scan() && ctx.Err() == nil {
		if at, isEvent := timeOf(lines.Bytes()); isEvent {
			if err := s.add(ctx, at, lines.Bytes()); err != nil {
				return err
			}
		} else if len(bytes.TrimSpace(lines.Bytes())) > 0 {
			unreadable++
		}
	}
	if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
		return err
	}
	if s.result.Unreadable += unreadable; unreadable > 0 && s.met.From.IsZero() {
		return errors.New("it is no apiserver's audit log, which has an event with a stageTimestamp on each line")
	}
	return s.flush(ctx)
}

func unzipped(file io.Reader) (io.Reader, error) {
	in := bufio.NewReader(file)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		return gzip.NewReader(in)
	}
	return in, nil
}

var timeValue = regexp.MustCompile(`^\s*:\s*"([^"]+)"`)

// timeOf takes the last stageTimestamp in a line. The apiserver writes its own after the bodies, in which
// a client may have put others.
func timeOf(line []byte) (time.Time, bool) {
	const key = `"stageTimestamp"`
	at := bytes.LastIndex(line, []byte(key))
	if at < 0 {
		return time.Time{}, false
	}
	value := timeValue.FindSubmatch(line[at+len(key):])
	if value == nil {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, string(value[1]))
	return t, err == nil
}

func (s *sender) add(ctx context.Context, at time.Time, line []byte) error {
	if s.met.From.IsZero() {
		s.met = Period{at, at}
	}
	s.met = Period{earliest(s.met.From, at), latest(s.met.To, at)}
	if at.Before(s.wanted.From) || at.After(s.wanted.To) {
		return nil
	}
	s.batch.Write(bytes.TrimPrefix(line, []byte("\ufeff")))
	s.batch.WriteByte('\n')
	if s.result.Events++; s.batch.Len() < batchBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *sender) flush(ctx context.Context) error {
	if s.batch.Len() == 0 {
		return nil
	}
	defer s.batch.Reset()
	return s.webhook.post(ctx, nil, s.batch.Bytes())
}
