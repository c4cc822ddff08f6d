package decode

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/testenv"
)

// agree reports whether ordered reads all of raw. If it does, the full decoder must give the same event.
func agree(t *testing.T, raw []byte) bool {
	var quick ordered
	length := quick.read(raw)
	if length == 0 {
		return false
	}
	var full wire
	if err := full.decode(raw[:length]); err != nil {
		t.Fatalf("only the full decoder refuses %s: %v", raw[:length], err)
	}
	var got, want audit.Event
	gotErr, wantErr := quick.fill(&got), full.fill(&want)
	new(lazyFields).fill(&got, &quick.wire)
	new(lazyFields).fill(&want, &full)
	if len(got.StatusCauses)+len(want.StatusCauses) == 0 {
		got.StatusCauses = want.StatusCauses
	}
	if (gotErr == nil) != (wantErr == nil) || gotErr == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%s gives\n%+v, %v\nand not\n%+v, %v", raw[:length], got, gotErr, want, wantErr)
	}
	return length == len(raw)
}

func TestARealLogIsReadInOrder(t *testing.T) {
	for _, name := range []string{"namespace-deleted", "node-tainted", "cascade-foreground"} {
		for line := range bytes.Lines(testenv.Recording(t, name)) {
			if !agree(t, bytes.TrimSpace(line)) {
				t.Fatalf("it needs the full decoder for %s", line)
			}
		}
	}
}

const everyMember = `{"level":"Request","auditID":"a","stage":"ResponseComplete","requestURI":"/api?a=1\u0026b=\"2\"","verb":"delete",` +
	`"user":{"username":"zoë","uid":"1","groups":["a"],"extra":{"k":["v"]}},"impersonatedUser":{"username":"bob"},"sourceIPs":["::1"],"userAgent":"x",` +
	`"objectRef":{"resource":"pods","namespace":"n","name":"p","subresource":"eviction"},` +
	`"responseStatus":{"metadata":{},"message":"no\n","details":{"uid":"u","causes":[{"reason":"r"}]},"code":429},` +
	`"requestObject":{"a":[10,-0.5e3,true,false,null,[],{},[{"b":"\\"}]]},"responseObject":null,` +
	`"requestReceivedTimestamp":"2026-01-05T12:00:00.000001Z","stageTimestamp":"2026-01-05T12:00:00.000002Z","annotations":{"a":"b"}}`

func TestNoDamagedByteMakesTheTwoReadersDiffer(t *testing.T) {
	if !agree(t, []byte(everyMember)) {
		t.Fatal("it needs the full decoder")
	}
	for i := range len(everyMember) {
		agree(t, []byte(everyMember[:i]))
		agree(t, []byte(everyMember[:i]+everyMember[i+1:]))
		for _, b := range []byte("{}[],:\"\\ \n0-.eun\x1f\x7f\x80\xa2\xff") {
			agree(t, slices.Replace([]byte(everyMember), i, i+1, b))
			agree(t, slices.Insert([]byte(everyMember), i, b))
		}
	}
}

func FuzzTheTwoReadersAgree(f *testing.F) {
	f.Add([]byte(everyMember))
	f.Fuzz(func(t *testing.T, raw []byte) { agree(t, raw) })
}
