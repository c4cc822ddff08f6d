package lang

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// evaluate runs an expression on a request with the given body, and gives its text and its steps.
func evaluate(t testing.TB, source string, body []byte) (value string, steps int, err error) {
	t.Helper()
	rule, mistakes := Compile(Spec{Name: "test", Match: []Selector{{}}, Summary: "test", Fields: map[string]string{"value": source}})
	if len(mistakes) > 0 {
		t.Fatalf("%s: %v", source, mistakes[0])
	}
	scope := rule.Scope(&facts.Observation{Request: record.NoRequest})
	scope.Bodies = &Bodies{Event: &audit.Event{Request: body, RequestURI: "/?c=1&a=1&b=1", Annotations: []byte(`{"c":"","a":"","b":""}`)}}
	scope.Allowance = new(MaxSteps)
	value, err = rule.fields["value"].Text(&scope)
	return value, MaxSteps - *scope.Allowance, err
}

// bodyOfSize has a map `data`, a list `items` and a string `text`, which all grow with n.
func bodyOfSize(n int) []byte {
	data, items := map[string]string{}, []string{}
	for i := range n {
		key := fmt.Sprintf("k%05d", i)
		data[key] = "value"
		items = append(items, key)
	}
	return must.Get(json.Marshal(map[string]any{"data": data, "items": items, "text": strings.Repeat("a", 10*n)}))
}

var linearExpressions = []string{
	"request.data.exists(k, request.data[k].matches('^secret$'))",
	"request.items.all(k, k in request.data && size(request.items) > 0 && request.data != null)",
	"size(request.items.filter(k, k.startsWith('k')).map(k, k + '!').sort())",
	"request.data.all(k, cel.bind(v, request.data[?k].orValue(''), type(v) == string && !request.text.startsWith('b')))",
}

func TestALoopTakesStepsInProportionToItsInput(t *testing.T) {
	small, large := bodyOfSize(2000), bodyOfSize(20_000)
	for _, source := range linearExpressions {
		_, few, err := evaluate(t, source, small)
		must.OK(t, err)
		_, many, err := evaluate(t, source, large)
		must.OK(t, err)
		if few < 2000 || many > 11*few {
			t.Errorf("%s: %d steps for 2,000 items and %d for 20,000", source, few, many)
		}
	}
}

// BenchmarkLoop shows that time follows the steps: ten times the input takes about ten times as long.
func BenchmarkLoop(b *testing.B) {
	for _, n := range []int{2000, 20_000} {
		body := bodyOfSize(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				_, _, err := evaluate(b, linearExpressions[0], body)
				must.OK(b, err)
			}
		})
	}
}

func TestCostlyExpressionsAreStopped(t *testing.T) {
	body := bodyOfSize(3000)
	doubled := "[request.text]"
	for range 20 {
		doubled = "cel.bind(x, " + doubled + ", [x, x])"
	}
	for _, source := range []string{
		"request.items.all(a, request.items.all(b, a != '' && b != ''))",
		"request.items.all(a, a in request.items)",
		"request.items.all(a, request.data.exists(b, true))",
		"request.items.all(a, size(request.text) > 0)",
		"request.items.all(a, !request.text.contains(a))",
		"request.items.distinct()",
		"sets.intersects(request.items, request.items.reverse())",
		"request.text.matches(request.text)",
		"request.text.indexOf(request.text + 'b')",
		"request.text.replace('a', request.text)",
		"request.items.join(request.text)",
		"lists.range(2000).all(a, size(lists.range(2000)) > 0)",
		"'%s'.format([" + doubled + "])",
		// The limit is no error value, which the other side of || could outweigh.
		"size(request.items.distinct()) > 0 || true",
	} {
		if _, _, err := evaluate(t, source, body); err == nil || !strings.HasSuffix(err.Error(), "took too many steps") {
			t.Errorf("%.80s: %v", source, err)
		}
	}
}

func TestLoopsVisitAMapInOrder(t *testing.T) {
	body := []byte(`{"data":{"c":1,"a":1,"b":1},"list":[{"c":1,"a":1,"b":1}]}`)
	for _, source := range []string{
		"request.data.map(k, k)",
		"request.data.filter(k, true)",
		"request.list.map(item, item.map(k, k))",
		"request.?data.optMap(data, data.map(k, k))",
		"event.query.map(k, k)",
		"event.annotations.map(k, k)",
		"{'c': 1, 'a': 1, 'b': 1}.map(k, k)",
		"{3: 'c', 1: 'a', 2: 'b'}.map(k, ['', 'a', 'b', 'c'][k])",
		"'%s'.format([request.data]).replace(': 1', '').substring(1, 8)",
	} {
		for range 10 {
			if got, _, err := evaluate(t, source, body); err != nil || got != "a, b, c" {
				t.Fatalf("%s gave %q, %v", source, got, err)
			}
		}
	}

	rule, _ := Compile(Spec{Name: "test", Source: facts.Deletions, Summary: "{{ alert.resources.map(name, name) }}"})
	scope := rule.Scope(&facts.Observation{})
	scope.Alert = &Totals{Resources: map[string]int{"secrets": 1, "configmaps": 1, "pods": 1}}
	for range 20 {
		if got, err := rule.SummaryText.Text(&scope); err != nil || got != "configmaps, pods, secrets" {
			t.Fatalf("alert.resources gave %q, %v", got, err)
		}
	}
}
