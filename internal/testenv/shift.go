package testenv

import (
	"bytes"
	"regexp"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

const wholeSecond = "2006-01-02T15:04:05"

var secondInLog = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

// EndingAt moves every time in a recorded log by whole seconds, so that its last event is just before end.
//
// A test that gives a recording to a daemon must move it first. A daemon raises no alert for events that
// are over a day old, so the test would otherwise pass only on the day of the recording.
func EndingAt(log []byte, end time.Time) []byte {
	parse := func(second []byte) time.Time { return must.Get(time.Parse(wholeSecond, string(second))) }
	last := parse(secondInLog.Find(log[bytes.LastIndex(log, []byte(`"stageTimestamp"`)):]))
	shift := end.Add(-time.Second).Sub(last).Truncate(time.Second)
	return secondInLog.ReplaceAllFunc(log, func(second []byte) []byte { return parse(second).Add(shift).AppendFormat(nil, wholeSecond) })
}
