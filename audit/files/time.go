package files

import (
	"bytes"
	"time"

	"github.com/kubewitness/kubewitness/audit/decode"
)

const stageTimestamp = "stageTimestamp"

// firstStageTime picks the time out of the first event in text, wrapped or not, without decoding it.
func firstStageTime(text []byte) time.Time {
	return stageTimeAt(text, bytes.Index(text, []byte(stageTimestamp)))
}

// lastStageTime does the same for the last event.
func lastStageTime(text []byte) time.Time {
	text = text[max(len(text)-8<<10, 0):]
	return stageTimeAt(text, bytes.LastIndex(text, []byte(stageTimestamp)))
}

// stageTimeAt reads the value of the member whose name is at index i. It is zero if i is negative.
func stageTimeAt(text []byte, i int) time.Time {
	if i < 0 {
		return time.Time{}
	}
	value, _, _ := bytes.Cut(bytes.TrimLeft(text[i+len(stageTimestamp):], `\": `), []byte(`"`))
	return decode.LooseTime(bytes.TrimRight(value, `\`))
}

// modified is when the file was last written. For standard input it is now.
func (f *file) modified() time.Time {
	if f.regular() {
		return f.info.ModTime().UTC()
	}
	return time.Now().UTC()
}
