package rules

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Bodies are read where they are, in memory that the next event takes over.
func TestNoRecordSharesMemoryWithABody(t *testing.T) {
	config := DefaultConfig()
	config.NamespaceAnnotations = []string{"*"}
	set := must.Get(Load(config, nil))
	logs := must.Get(filepath.Glob(filepath.Join(testenv.Root(), "testdata", "*", "*.jsonl.gz")))
	if len(logs) < 100 {
		t.Fatalf("found only %d logs", len(logs))
	}
	for _, log := range logs {
		left, wiped := set.NewMatcher(), set.NewMatcher()
		file := must.Get(os.Open(log))
		must.Get(unwrap.Read(must.Get(gzip.NewReader(file)), decode.Options{Want: set.Wants, Emit: func(e *audit.Event) {
			left.Add(audit.Clone(e))
			e = audit.Clone(e)
			wiped.Add(e)
			clear(e.Request)
			clear(e.Response)
			clear(e.Annotations)
		}}))
		must.OK(t, file.Close())
		if !reflect.DeepEqual(left.records, wiped.records) {
			t.Fatal(log, cmp.Diff(left.records, wiped.records, cmpopts.IgnoreUnexported(record.Actor{})))
		}
	}
}
