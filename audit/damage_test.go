package audit_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kubewitness/kubewitness/audit/files"
)

func TestOneBadEventCostsOnlyItself(t *testing.T) {
	with := func(old, replacement string) string { return strings.Replace(event(2), old, replacement, 1) }
	for bad, reason := range map[string]string{
		with(`"verb":"delete"`, `"verb":7`):                     "/verb has a value of the wrong type",
		with(`"code":200`, `"code":"OK"`):                       "/responseStatus/code has a value of the wrong type",
		with(`["192.0.2.1"]`, `"192.0.2.1"`):                    "sourceIPs has a value of the wrong type",
		with(`"verb":"delete",`, ""):                            "an event without a verb",
		with(`"stageTimestamp":"2`, `"stageTimestamp":"\u001b`): `stageTimestamp "\x1b026-03-01T12:00:02.000000Z" is not a time`,
		`{}`:      "not an audit event",
		`"hello"`: "not an audit event",
	} {
		for place, input := range map[string]string{"line 1, item 2: ": list(event(1), bad, event(3)), "line 3: ": lines(event(1), "", bad, event(3))} {
			everyWay(t, place+reason, input, func(t *testing.T, r result) {
				gives("1 3", 1)(t, r)
				if !strings.Contains(r.FirstSkip, place) || !strings.HasSuffix(r.FirstSkip, reason) {
					t.Errorf("first skip: %s", r.FirstSkip)
				}
			})
		}
	}
	everyWay(t, "scalars", list("null", event(1), "42", "true", event(2)), gives("1 2", 3))
	everyWay(t, "wrapped", `{"records":[{"log":`+quote(with(`"delete"`, "7"))+`},{"log":"no verb here"},{"log":`+quote(event(3))+`}]}`, gives("3", 1))
}

func TestAnApiserversBatchIsNeverSearched(t *testing.T) {
	wrapped := `{"log":` + quote(event(2)) + `}`
	gives("1 3", 1)(t, readString(list(event(1), wrapped, event(3))))
	// A forwarder may put its wrappers in a list that calls itself an EventList.
	gives("2 3", 0)(t, readString(list(wrapped, event(3))))
}

func TestEmptyBatchIsFineButEmptyFileIsNot(t *testing.T) {
	for _, input := range []string{list(), indent(list()), "[]", `{"kind":"EventList","items":null}`, `{"kind":"EventList"}`} {
		gives("", 0)(t, readString(input))
		fails("no audit events")(t, readStdin(input))
	}
}

func TestABatchOfOneBadEventIsSkipped(t *testing.T) {
	for _, input := range []string{list(`{"verb":5}`), list("42"), `{"items":[{"verb":5}],"kind":"EventList"}`} {
		gives("", 1)(t, readString(input))
	}
	fails("no audit events")(t, readString(`{"kind":"PodList","items":[{"verb":5}]}`))
	gives("1", 0)(t, readString("node-1 { "+event(1)[1:]))
}

func TestBrokenJSONInABatchIsRefused(t *testing.T) {
	big := `"pad":"` + strings.Repeat("x", 300<<10) + `",`
	for _, broken := range []string{`tru`, `01`, `1.`, `"\x"`, `"\u12"`, "\"a\tb\"", `[1,]`, `{"a" 1}`, `[1 2]`, `{1:2}`, `[}`, `NaN`, ``} {
		for _, member := range []string{
			`"unknown":` + broken, `"responseObject":{"a":[` + broken + `,1]}`,
			`"responseObject":{` + big + `"items":[{"a":` + broken + `}]}`,
		} {
			for _, input := range []string{list(event(1, member), event(2)), list(event(1), event(2, member), event(3)), event(1, member)} {
				if r := readString(input); r.err == nil || !strings.Contains(r.err.Error(), "JSON") {
					t.Errorf("%q in %d bytes: %+v, error %v", broken, len(input), r.Stats, r.err)
				}
			}
		}
	}
	whole := list(event(1), event(2))
	for _, input := range []string{whole + "x", whole + "}", list(event(1), ""), list(event(1) + event(2)), "[" + event(1) + "}"} {
		fails("JSON")(t, readString(input))
	}
	for i := range len(whole) {
		if r := readString(whole[:i]); r.err == nil {
			t.Fatalf("accepted %s", whole[:i])
		}
	}
}

func TestACutLineNeverCostsItsNeighbours(t *testing.T) {
	whole := event(2, `"responseObject":{"items":[{"a":1},{"b":[true]}]}`)
	body := strings.Index(whole, `"responseObject"`) + len(`"responseObject"`)
	after := strings.Index(whole, `"requestReceivedTimestamp"`) + len(`"requestReceivedTimestamp"`)
	for i := 1; i < len(whole); i++ {
		middle, last := gives("1 3", 1), gives("1", 1)
		if body <= i && i < after {
			middle = gives("1 2 3", 0)
		}
		middle(t, readStdin(lines(event(1), whole[:i], event(3))))
		middle(t, readString(lines(event(1), whole[:i], event(3))))
		last(t, readStdin(lines(event(1))+whole[:i]))
		if t.Failed() {
			t.Fatalf("cut after %s", whole[:i])
		}
	}
}

func TestFileKeepsWhatComesBeforeTheDamage(t *testing.T) {
	whole := list(event(1), event(2), event(3))
	gives("1 2", 1)(t, readStdin(whole[:len(whole)-50]))
	if r := readStdin(strings.Replace(whole, `"id-2"`, "id-2", 1)); !strings.HasSuffix(r.FirstSkip, "the rest of the list is not read") {
		t.Errorf("a list that breaks in the middle: %+v", r.Stats)
	}
	gives("1 2 3 4", 1)(t, readStdin(lines(strings.TrimSuffix(whole, "]}"), event(4))))
	gives("1 2 4", 1)(t, readStdin(lines(whole[:len(whole)-50], event(4))))
	gives("1 2", 1)(t, readStdin(indent(whole)[:len(indent(whole))-50]))

	events := recorded(t, "node-drain")
	packed := gzipped(lines(events...))
	r := readStdin(packed[:len(packed)/2])
	if r.err != nil || r.Events < len(events)/4 || r.Skipped == 0 {
		t.Errorf("half a gzip file: %+v, error %v", r.Stats, r.err)
	}
	fails("unexpected EOF")(t, readString(packed[:len(packed)/2]))
}

func TestEventsThatAProviderCutAreSalvaged(t *testing.T) {
	for _, size := range []int{1000, 300 << 10} {
		cut := event(2, `"requestObject":{"kind":"DeleteOptions"}`, `"responseObject":{"items":[`+strings.Repeat(`{"a":1},`, size/8)+`{}]}`)[:size]
		for name, c := range map[string]struct {
			input  string
			second int
		}{
			"CloudWatch":        {`{"logEvents":[{"ingestionTime":1772366409000,"timestamp":1772366407000,"message":` + quote(cut+"[Truncated...]") + `}]}`, 7},
			"CloudWatch export": {"2026-03-01T12:00:07.000Z " + cut, 7},
			"AKS":               {`{"properties":{"log":` + quote(cut) + `},"time":"2026-03-01T12:00:07.0000000Z"}`, 7},
			"Logs Insights":     {`{"results":[[{"field":"@message","value":` + quote(cut) + `},{"field":"@timestamp","value":"2026-03-01 12:00:07.000"}]]}`, 7},
			"bare":              {cut, 1},
		} {
			if size > 256<<10 && !strings.HasPrefix(name, "CloudWatch") && name != "AKS" {
				c.second = 1 // a big wrapper's time counts only if it comes first, else the event before gives one
			}
			everyWay(t, name, lines(event(1), c.input, event(9)), func(t *testing.T, r result) {
				gives("1 2 9", 0)(t, r)
				if t.Failed() {
					return
				}
				e := r.events[1]
				if e.Username != "dev@example.com" || e.Code != 200 || len(e.Request) == 0 || e.Response != nil || !e.Time.Equal(at(c.second)) {
					t.Errorf("got %+v", e)
				}
			})
		}
	}
	everyWay(t, "cut before the user", lines(event(1), `{"log":`+quote(event(2)[:120])+`}`), gives("1", 1))
}

func TestReadersErrorIsPassedOn(t *testing.T) {
	lost := errors.New("connection lost")
	for _, start := range []string{"", lines(event(1)), listHead + event(1), indent(event(1))[:99], gzipped(lines(event(1)))[:99]} {
		failing := func() io.Reader { return io.MultiReader(strings.NewReader(start), iotest.ErrReader(lost)) }
		for _, r := range []result{read(failing()), readFiles(files.Options{Stdin: failing()}, "-")} {
			if !errors.Is(r.err, lost) {
				t.Errorf("after %q: %v", start, r.err)
			}
		}
	}
}
