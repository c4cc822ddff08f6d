package audit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/audit/unwrap"
)

// generated reads as head, n pieces and tail without being in memory, and notes the most heap in use meanwhile.
type generated struct {
	n, next    int
	piece      func(int) string
	rest, tail string
	base, peak uint64
}

func generate(head string, n int, piece func(int) string, tail string) *generated {
	return &generated{rest: head, n: n, piece: piece, tail: tail, base: liveHeap()}
}

func liveHeap() uint64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}

func (g *generated) Read(p []byte) (int, error) {
	for g.rest == "" {
		switch {
		case g.next > g.n:
			return 0, io.EOF
		case g.next == g.n:
			g.rest = g.tail
		default:
			g.rest = g.piece(g.next)
		}
		if g.next++; g.next%(g.n/4) == 0 {
			g.peak = max(g.peak, liveHeap())
		}
	}
	n := copy(p, g.rest)
	g.rest = g.rest[n:]
	return n, nil
}

func (g *generated) check(t *testing.T, mib uint64) {
	t.Helper()
	if g.peak > g.base+mib<<20 {
		t.Errorf("held %d KiB, want under %d MiB", (g.peak-g.base)>>10, mib)
	}
}

func pod(i int) string {
	return fmt.Sprintf(`{"metadata":{"name":"web-%d","namespace":"shop","uid":"%036[1]d","deletionTimestamp":"2026-03-01T12:00:00Z",`+
		`"ownerReferences":[{"kind":"ReplicaSet","name":"web","uid":"rs","controller":true}]},"spec":{"nodeName":"node-1","containers":[{"args":[%q]}]},`+
		`"status":{"phase":"Failed","conditions":[{"type":"Ready"},{"type":"DisruptionTarget","status":"True"}]}}`, i, strings.Repeat("x", 1150))
}

// sweep is a batch whose second event has a list of n items as its response.
func sweep(n int, item func(int) string) *generated {
	head, tail, _ := strings.Cut(list(event(1), event(2, `"requestObject":{"dryRun":["All"]}`, `"responseObject":{"kind":"PodList","items":[ITEMS]}`), event(3)), "ITEMS")
	return generate(head+item(0), n-1, func(i int) string { return "," + item(i+1) }, tail)
}

func TestHugeListKeepsItsCount(t *testing.T) {
	pods := 100_000 // 150 MB
	if raceDetector {
		pods /= 20
	}
	for name, from := range map[string]func(io.Reader) result{
		"request": read,
		"file":    func(in io.Reader) result { return readFiles(files.Options{Stdin: in}, "-") },
	} {
		t.Run(name, func(t *testing.T) {
			in := sweep(pods, pod)
			r := from(in)
			gives("1 2 3", 0)(t, r)
			in.check(t, 48)
			e := r.events[1]
			o, _ := e.Response.Object()
			items := itemsOf(e.Response)
			if len(items) != pods || o.Kind != "PodList" || string(e.Request) != `{"dryRun":["All"]}` || !e.Time.Equal(at(2)) {
				t.Fatalf("%d items of a %s, request %s, at %v", len(items), o.Kind, e.Request, e.Time)
			}
			want, _ := audit.Body(pod(pods - 1)).Object()
			want.Status.Conditions = want.Status.Conditions[1:]
			if d := diff(want, items[pods-1]); d != "" {
				t.Error(d)
			}
		})
	}
}

func TestPastTheListLimitTheBodyGoesAndTheEventStays(t *testing.T) {
	r := read(sweep(250_001, func(int) string { return "{}" }))
	gives("1 2 3", 0)(t, r)
	if e := r.events[1]; e.Response != nil || e.Request == nil {
		t.Errorf("kept %d bytes of response and %d of request", len(e.Response), len(e.Request))
	}
}

func TestAnObjectThatAnApiserverAcceptsIsWhole(t *testing.T) {
	object := `{"kind":"Pod","spec":{"containers":[{"env":[` + strings.Repeat(`{"name":"A","value":"`+strings.Repeat(`\u003c`, 100)+`"},`, 1000) + `{}],"privileged":true}]}}`
	plain := event(1, `"requestObject":`+object, `"responseObject":`+object)
	for name, input := range map[string]string{
		"a batch":    list(plain),
		"a wrapper":  `{"message":` + quote(plain) + `}`,
		"AKS's row":  `{"AuditId":"1","Verb":"create","RequestObject":` + quote(object) + `,"ResponseObject":` + object + `}`,
		"a LogEntry": `{"insertId":"1","protoPayload":{"methodName":"io.k8s.core.v1.pods.create","request":` + object + `,"response":` + object + `}}`,
	} {
		everyWay(t, name, input, func(t *testing.T, r result) {
			want := []audit.Body{[]byte(object), []byte(object)}
			if len(r.events) != 1 || diff(want, []audit.Body{r.events[0].Request, r.events[0].Response}) != "" || r.events[0].Shrunk {
				t.Errorf("the bodies are not whole: %+v, %v", r.Stats, r.err)
			}
		})
	}
}

func TestTheCallerIsAskedBeforeALargeObjectIsHeld(t *testing.T) {
	for size, want := range map[int]int{300 << 10: 0, 600 << 10: 1} {
		object, asked, whole := `{"a":"`+strings.Repeat("x", size)+`"}`, 0, false
		_, err := unwrap.Read(strings.NewReader(list(event(1, `"requestObject":`+object))), decode.Options{
			BeforeLarge: func() { asked++ }, Emit: func(e *audit.Event) { whole = string(e.Request) == object },
		})
		if err != nil || asked != want || !whole {
			t.Errorf("%d bytes: asked %d times, whole is %t, error %v", size, asked, whole, err)
		}
	}
}

func TestBigObjectKeepsItsSmallMembers(t *testing.T) {
	object := func(size int) string {
		big := strings.Repeat("x", size/2)
		return `{"data":{"a":"` + big + `","b":"small"},"metadata":{"annotations":{"a":"` + big + `"},"name":"web"},"spec":[` + strings.Repeat("1,", 200_000) + `1]}`
	}
	everyWay(t, "ConfigMap", lines(event(1, `"requestObject":`+object(20<<20), `"responseObject":{"items":[`+object(1<<20)+`]}`)), func(t *testing.T, r result) {
		gives("1", 0)(t, r)
		want := []audit.Body{[]byte(`{"data":{"b":"small"},"metadata":{"annotations":{},"name":"web"}}`), []byte(`{"items":[{"metadata":{"annotations":{},"name":"web"}}]}`)}
		if d := diff(want, []audit.Body{r.events[0].Request, r.events[0].Response}); d != "" {
			t.Error(d)
		}
	})
}

func TestLongInputIsStreamed(t *testing.T) {
	n := 400
	if raceDetector {
		n /= 4
	}
	e := event(1, `"responseObject":{"a":"`+strings.Repeat("x", 100<<10)+`"}`)
	for name, c := range map[string][3]string{
		"EventList": {listHead, e + ",", e + "]}"},
		"lines":     {"", e + "\n", e},
		"wrapper":   {`{"records":[`, `{"log":` + quote(e) + "},", `{"log":` + quote(e) + "}]}"},
	} {
		piece := func(int) string { return c[1] }
		in := generate(c[0], n, piece, c[2])
		if s, err := unwrap.Read(in, decode.Options{Emit: func(*audit.Event) {}}); err != nil || s.Events != n+1 {
			t.Errorf("%s: %+v, %v", name, s, err)
		}
		in.check(t, 2)

		in = generate(c[0], n, piece, c[2])
		s, err := files.Read(context.Background(), []string{"-"}, files.Options{Stdin: in}, nil,
			func(*audit.Event) (int, bool) { return 0, true }, func(int) {})
		if err != nil || s.Events != n+1 {
			t.Errorf("%s as a file: %+v, %v", name, s, err)
		}
		in.check(t, 4+2*uint64(runtime.GOMAXPROCS(0)))
	}
}

func TestLimitsAreRefusedByName(t *testing.T) {
	bomb := strings.Repeat(gzipped(strings.Repeat("x", 1<<20)), 513)
	long := event(2, `"responseObject":{"a":"`+strings.Repeat("x", 17<<20)+`"}`)
	for reason, input := range map[string]string{
		"decompresses to more than 512 MiB": bomb,
		"more than 512 MiB":                 `{"data":` + b64(bomb) + `}`,
		"string is longer than 16 MiB":      `{"log":` + quote(long) + `}`,
	} {
		r := readString(input)
		if fails(reason)(t, r); !errors.Is(r.err, audit.ErrTooLarge) {
			t.Errorf("%v is not ErrTooLarge", r.err)
		}
	}
	gives("2 3", 0)(t, readStdin(lines(long, event(3))))

	gives("1", 0)(t, readString(list(event(1, `"requestObject":`+nested(9000, "1")))))
	fails("cut short")(t, readString(strings.Repeat("[", 1<<20)))
	gives("1", 1)(t, readString(lines(nested(32, event(1)), nested(33, event(2)))))
}

func nested(n int, inner string) string {
	return strings.Repeat(`{"a":`, n) + inner + strings.Repeat("}", n)
}

func TestAValuePastALimitCostsOnlyItself(t *testing.T) {
	values := map[string]string{
		"too deep inside an event": nested(9998, `"}\"]"`),
		"too deep by itself":       nested(10_001, `"}\"]"`),
		"too deep and large":       strings.Repeat("[", 300_000) + strings.Repeat("]", 300_000),
	}
	if !raceDetector {
		long := strings.Repeat("x", 17<<20)
		values["a long string"], values["a long name"] = `"`+long+`\\"`, `{"`+long+`":{"b":"]"},"c":1}`
	}
	for name, value := range values {
		object := `{"data":{"a":` + value + `},"metadata":{"name":"kept"}}`
		bad := event(2, `"unknown":`+value, `"requestObject":`+object, `"responseObject":{"items":[`+object+`,`+value+`]}`)
		inputs := map[string]string{"batch": list(event(1), bad, event(3))}
		if len(value) < 1<<20 {
			inputs["lines"] = lines(event(1), bad, event(3))
			inputs["array"] = "[" + event(1) + "," + bad + "," + event(3) + "]"
			inputs["wrapped"] = `{"records":[` + each([]string{event(1), bad, event(3)}, `{"log":%q}`, ",") + `]}`
		}
		for shape, input := range inputs {
			everyWay(t, name+"/"+shape, input, func(t *testing.T, r result) {
				if gives("1 2 3", 0)(t, r); t.Failed() {
					return
				}
				request, _ := r.events[1].Request.Object()
				response := itemsOf(r.events[1].Response)
				if request.Metadata.Name != "kept" || len(response) != 2 || response[0].Metadata.Name != "kept" || !r.events[1].Time.Equal(at(2)) {
					t.Errorf("request %+v and response %+v at %v", request, response, r.events[1].Time)
				}
			})
		}
	}
	everyWay(t, "an item that is only depth", list(event(1), values["too deep and large"], event(3)), gives("1 3", 1))
	cutInTheDepths := event(2, `"requestObject":`+nested(20_000, "1"))[:60_000]
	everyWay(t, "a cut line", lines(event(1), cutInTheDepths, event(3)), gives("1 3", 1))
}

func TestLabelsSurviveShrinking(t *testing.T) {
	metadata := func(lastApplied int) string {
		return `{"annotations":{"a-long-one":"` + strings.Repeat("x", 1025) + `","kubectl.kubernetes.io/last-applied-configuration":"` + strings.Repeat("s", lastApplied) +
			`","meta.helm.sh/release-name":"shop","z":"` + strings.Repeat("x", lastApplied) + `"},"generation":3,"labels":{"app":"web"},"name":"web"}`
	}
	const spec = `"spec":{"type":"LoadBalancer","replicas":0,"volumeName":"pv-1","persistentVolumeReclaimPolicy":"Retain"}`
	want := audit.Object{
		Metadata: audit.Metadata{Name: "web", Generation: 3, Labels: map[string]string{"app": "web"}, Annotations: map[string]string{"meta.helm.sh/release-name": "shop"}},
		Spec:     audit.Spec{Type: "LoadBalancer", Replicas: new(int64), VolumeName: "pv-1", PersistentVolumeReclaimPolicy: "Retain"},
	}
	for _, size := range []int{2000, 20_000, 300_000} {
		object := `{"data":"` + strings.Repeat("x", 300_000) + `","metadata":` + metadata(size) + "," + spec + "}"
		r := readString(list(event(1, `"responseObject":{"items":[`+object+`]}`)))
		whole, _ := audit.Body(object).Object()
		if d := diff([]audit.Object{want, want}, append(itemsOf(r.events[0].Response), whole)); d != "" || !r.events[0].Shrunk {
			t.Errorf("%d bytes: shrunk is %v %s", size, r.events[0].Shrunk, d)
		}
	}
}

func TestDroppedEventsAllocateNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes pools lose what is put in them")
	}
	events := recorded(t, "node-drain")
	batch := list(events...)
	allocations := testing.AllocsPerRun(20, func() {
		_, _ = unwrap.Read(strings.NewReader(batch), decode.Options{Want: func(*audit.Head) bool { return false }, Emit: nil})
	})
	if allocations > float64(len(events))/4 { // the batch itself takes some
		t.Errorf("%.0f allocations for %d events", allocations, len(events))
	}
}
