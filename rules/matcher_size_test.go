package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules"
)

func TestARecordThatIsTooLargeLosesItsDetailAndNotItsBatch(t *testing.T) {
	var finalizers, items []string
	for i := range 8 {
		finalizers = append(finalizers, fmt.Sprintf(`"example.com/%0200d"`, i))
	}
	for i := range 100 {
		items = append(items, fmt.Sprintf(`{"metadata":{"name":"web-%d","finalizers":[%s]}}`, i, strings.Join(finalizers, ",")))
	}
	matcher := rules.NoRules().NewMatcher()
	matcher.Add(&audit.Event{
		Head:      audit.Head{Stage: audit.StageResponseComplete, Verb: "deletecollection", Resource: "pods", Code: 200, Username: "ann"},
		Namespace: "shop", Time: time.Now(), Response: audit.Body(`{"kind":"PodList","items":[` + strings.Join(items, ",") + `]}`),
	})
	entries, err := matcher.Entries(time.Now(), 64<<10)
	if err != nil || len(entries) != 1 || !strings.Contains(string(entries[0]), "web-99") {
		t.Errorf("%d entries, error %v", len(entries), err)
	}
}
