package audit_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kubewitness/kubewitness/audit"
)

// each puts every event into format, where %s is the event and %q the event in a JSON string.
func each(events []string, format, sep string) string {
	out := make([]string, len(events))
	for i, e := range events {
		out[i] = strings.NewReplacer("%s", e, "%q", quote(e)).Replace(format)
	}
	return strings.Join(out, sep)
}

func mapped(events []string, f func(string) string) []string {
	out := slices.Clone(events)
	for i := range out {
		out[i] = f(out[i])
	}
	return out
}

func inUTF16(s string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func sortedKeys(s string) string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal([]byte(s), &members)
	out, _ := json.Marshal(members)
	return string(out)
}

func b64(s string) string { return quote(base64.StdEncoding.EncodeToString([]byte(s))) }

func otlpValue(v any) any {
	values := []any{}
	switch v := v.(type) {
	case map[string]any:
		for key, member := range v {
			values = append(values, map[string]any{"key": key, "value": otlpValue(member)})
		}
		return map[string]any{"kvlistValue": map[string]any{"values": values}}
	case []any:
		for _, element := range v {
			values = append(values, otlpValue(element))
		}
		return map[string]any{"arrayValue": map[string]any{"values": values}}
	case string:
		return map[string]any{"stringValue": v}
	case bool:
		return map[string]any{"boolValue": v}
	case float64:
		return map[string]any{"intValue": fmt.Sprint(int64(v))}
	}
	return map[string]any{}
}

func inOTLP(event string) string {
	var v any
	_ = json.Unmarshal([]byte(event), &v)
	out, _ := json.Marshal(otlpValue(v))
	return string(out)
}

// shapes writes events in each of the ways that files and forwarders do.
func shapes(e []string) map[string]string {
	log := lines(e...)
	subscription := `{"messageType":"DATA_MESSAGE","logGroup":"/aws/eks/prod/cluster","logEvents":[` +
		each(e, `{"id":"1","timestamp":1772366400000,"message":%q}`, ",") + `]}`
	otlp := func(records string) string {
		return `{"resourceLogs":[{"resource":{"attributes":[{"key":"host","value":{"stringValue":"a"}}]},"scopeLogs":[{"scope":{},"logRecords":[` + records + `]}]}]}`
	}
	return map[string]string{
		"no final line break": strings.TrimSpace(log),
		"EventList":           list(e...),
		"EventList without kinds": list(mapped(e, func(s string) string {
			return strings.Replace(s, `"kind":"Event","apiVersion":"audit.k8s.io/v1",`, "", 1)
		})...),
		"EventList, keys sorted":  sortedKeys(list(mapped(e, sortedKeys)...)),
		"EventList, odd head":     `{"metadata":{"resourceVersion":"1"},"items":[` + strings.Join(e, ",") + `]}`,
		"EventList, indented":     indent(list(e...)),
		"EventList a line":        lines(list(e[:3]...), list(), list(e[3:]...)),
		"codes as text":           strings.ReplaceAll(log, `{},"code":200`, `{},"code":"200"`),
		"codes as floats":         strings.ReplaceAll(log, `{},"code":200`, `{},"code":200.0`),
		"array":                   "[" + strings.Join(e, ", ") + "]",
		"array, indented":         indent("[" + strings.Join(e, ",") + "]"),
		"array, commas first":     "[" + strings.Join(e, "\n,") + "\n]\n",
		"array of EventLists":     "[" + list(e[:3]...) + "," + list(e[3:]...) + "]",
		"indented events":         lines(mapped(e, indent)...),
		"concatenated":            strings.Join(e, ""),
		"CRLF and blank lines":    "\r\n" + strings.Join(e, " \r\n\r\n"),
		"byte-order marks":        each(e, "\ufeff%s\n", ""),
		"zero bytes first":        strings.Repeat("\x00", 5000) + log,
		"UTF-16 by PowerShell":    inUTF16("\ufeff"+strings.Join(e, "\r\n"), binary.LittleEndian),
		"UTF-16BE":                inUTF16("\ufeff"+indent(list(e...)), binary.BigEndian),
		"gzip":                    gzipped(list(e...)),
		"gzip members":            gzipped(lines(e[:3]...)) + gzipped(lines(e[3:]...)),
		"gzip twice":              gzipped(gzipped(log)),
		"Fluent Bit file":         each(e, "kube.audit: [1700000000.1, %s]\n", ""),
		"node prefix":             each(e, "control-plane-1 %s\n", ""),
		"kubectl logs prefix":     each(e, "[pod/kube-apiserver-a/kube-apiserver] %s\n", ""),
		"CRI log":                 each(e, "2026-03-01T12:00:00.1Z stdout F %s\n", ""),
		"logcli":                  each(e, `2026-03-01T12:00:00Z {job="audit"} %s`, "\n"),
		"aws text output":         each(e, "EVENTS\t1772366400000\t%s\t1772366400000\n", ""),
		"jq without -r":           each(e, "%q\n", ""),
		"CloudWatch export":       gzipped(each(e, "2026-03-01T12:00:00.000Z %s\n", "")),
		"CloudWatch filter":       indent(`{"events":[` + each(e, `{"logStreamName":"a","timestamp":1,"message":%q}`, ",") + `],"searchedLogStreams":[]}`),
		"CloudWatch subscription": subscription,
		"CloudWatch to Lambda":    `{"awslogs":{"data":` + b64(gzipped(subscription)) + `}}`,
		"Logs Insights":           `{"results":[` + each(e, `[{"field":"@timestamp","value":"2026-03-01 12:00:00.000"},{"field":"@message","value":%q}]`, ",") + `],"status":"Complete"}`,
		"Logs Insights console":   indent("[" + each(e, `{"@timestamp":"2026-03-01 12:00:00.000","@message":%s}`, ",") + "]"),
		"AKS Event Hub":           `{"records":[` + each(e, `{"category":"kube-audit","properties":{"log":%q,"stream":"stdout"}}`, ",") + `]}`,
		"AKS AzureDiagnostics":    "[" + each(e, `{"Category":"kube-audit","Level":"","log_s":%q}`, ",") + "]",
		"Fluent Bit":              "[" + each(e, `{"date":1772366400.1,"level":30,"user":"root","log":%q}`, ",") + "]",
		"Fluent Bit, merged":      lines(mapped(e, func(s string) string { return `{"date":1.5,"timestamp":5,"log":` + quote(s) + "," + s[1:] })...),
		"Vector":                  each(e, `{"file":"/var/log/audit.log","message":%q,"timestamp":"2030-01-01T00:00:00Z"}`, "\n"),
		"Docker inside Vector":    each(mapped(e, func(s string) string { return `{"log":` + quote(s+"\n") + `}` }), `{"message":%q}`, "\n"),
		"Loki": `{"status":"success","data":{"result":[{"stream":{"auditID":"a","verb":"delete","stage":"ResponseComplete"},"values":[` +
			each(e, `["1772366400000000000",%q]`, ",") + `]}]}}`,
		"Elasticsearch": `{"took":1,"hits":{"hits":[` +
			each(e, `{"_id":"a","_source":{"event":{"original":%q},"kubernetes":{"audit":%s}},"fields":{"message":[%q]}}`, ",") + `]}}`,
		"Pub/Sub":          each(mapped(e, b64), `{"message":{"data":%s}}`, "\n"),
		"OTLP":             otlp(each(e, `{"timeUnixNano":"1772366400000000000","body":{"stringValue":%q}}`, ",")),
		"OTLP, structured": otlp(each(mapped(e, inOTLP), `{"body":%s}`, ",")),
	}
}

func TestEveryShapeGivesTheSameEvents(t *testing.T) {
	// The second is above the size that is searched in memory.
	for _, recording := range []string{"secrets-by-selector", "cascade-from-deployment"} {
		events := recorded(t, recording)
		if raceDetector {
			events = events[:min(len(events), 40)]
		}
		want := readString(lines(events...))
		if len(want.events) != len(events) {
			t.Fatalf("%d events in %d lines", len(want.events), len(events))
		}
		for name, input := range shapes(events) {
			everyWay(t, recording+"/"+name, input, func(t *testing.T, got result) {
				if got.err != nil || got.Stats != want.Stats {
					t.Fatalf("got %+v, error %v; want %+v", got.Stats, got.err, want.Stats)
				}
				for i := range got.events {
					got.events[i].ManagedCluster = audit.ManagedCluster{} // Some of the wrappers name a cluster.
				}
				got.sort()
				want.sort()
				if d := diff(want.events, got.events); d != "" {
					t.Error(d)
				}
			})
		}
	}
}

func TestLookAlikesInBodiesAreNoEvents(t *testing.T) {
	fake := event(666)
	for size, pad := range map[string]string{"small": "", "big": strings.Repeat("x", 300<<10)} {
		body := `{"pad":"` + pad + `","text":` + quote(fake) + `,"items":[` + fake + `,` + fake + `,` + fake + `]}`
		events := make([]string, 5)
		for i := range events {
			events[i] = event(i, `"requestObject":`+body, `"responseObject":`+body, `"annotations":{"a":`+quote(fake)+`}`)
		}
		for name, input := range shapes(events) {
			if size == "small" || !raceDetector || strings.HasPrefix(name, "E") {
				everyWay(t, size+"/"+name, input, gives("0 1 2 3 4", 0))
			}
		}
		damaged := strings.Replace(events[1], `"verb":"delete"`, `"verb":7`, 1)
		everyWay(t, size+"/bad event", list(events[0], damaged, events[2]), gives("0 2", 1))
		everyWay(t, size+"/broken indented event", lines(indent(events[0]), strings.Replace(indent(events[1]), `"verb"`, "verb", 1), indent(events[2])), gives("0 2", 1))
	}

	whole := event(1, `"requestObject":{"spec":{"a":`+fake+`,"b":[`+fake+`]}}`)
	for i := 1; i < len(whole); i++ {
		if r := readStdin(lines(whole[i:], event(2))); r.names() != "2" {
			t.Fatalf("a file that begins %q gave events %q", whole[i:], r.names())
		}
	}
	everyWay(t, "flattened", lines(
		`{"fields":{"requestObject.data.x":[`+quote(fake)+`],"user_agent.original":`+quote(fake)+`,"message":[`+quote(event(1))+`]}}`,
		`{"results":[[{"field":"responseObject.data.x","value":`+quote(fake)+`},{"field":"@message","value":`+quote(event(2))+`}]]}`,
	), gives("1 2", 0))
}

func TestOldAndBareEvents(t *testing.T) {
	head := audit.Head{Stage: audit.StageResponseComplete, Verb: "delete", Group: "apps", Resource: "deployments", Username: "dev"}
	want := audit.Event{Head: head, Level: "Metadata", RequestURI: "/apis/apps/v1/namespaces/shop/deployments/web", Namespace: "shop", Name: "web", Received: epoch, Time: epoch}
	for name, rest := range map[string]string{
		"v1beta1":       `"apiVersion":"audit.k8s.io/v1beta1","level":"Metadata","timestamp":"2026-03-01T12:00:00Z"`,
		"no stage time": `"level":"Metadata","requestReceivedTimestamp":"2026-03-01T13:00:00.000000+01:00","timestamp":"2030-01-01T00:00:00Z"`,
		"OpenShift":     `"level":"default","k8s_audit_level":"Metadata","stageTimestamp":"2026-03-01 12:00:00","objectRef":null`,
	} {
		everyWay(t, name, `{"verb":"delete","user":{"username":"dev"},"requestURI":"`+want.RequestURI+`",`+rest+`}`, func(t *testing.T, r result) {
			if d := diff([]audit.Event{want}, r.events); d != "" {
				t.Error(d, r.err)
			}
		})
	}
}

func TestTargetComesFromURI(t *testing.T) {
	for uri, want := range map[string]string{
		"/api/v1/namespaces/shop/pods?labelSelector=a/b":        "|pods||shop|",
		"/api/v1/namespaces/shop/pods/web/eviction":             "|pods|eviction|shop|web",
		"/api/v1/namespaces/shop":                               "|namespaces||shop|shop",
		"/api/v1/namespaces/shop/finalize":                      "|namespaces|finalize|shop|shop",
		"/api/v1/watch/nodes/a/":                                "|nodes|||a",
		"/apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab": "rbac.authorization.k8s.io|clusterroles|||a:b",
		"/apis/apps/v1?timeout=32s":                             "||||",
		"/openapi/v3/apis/apps/v1":                              "||||",
	} {
		e := readString(`{"verb":"get","requestURI":"` + uri + `"}`).events[0]
		if got := strings.Join([]string{e.Group, e.Resource, e.Subresource, e.Namespace, e.Name}, "|"); got != want {
			t.Errorf("%s: got %s, want %s", uri, got, want)
		}
	}
}

func TestProviders(t *testing.T) {
	for name, want := range map[string][]string{
		"gke.json": {
			"12:00:00 ResponseComplete RequestResponse delete apps/deployments/ shop/web 200 uid-web dev@example.com 192.0.2.1 kubectl/v1.34 op-1",
			"12:00:01 ResponseComplete Metadata create /pods/eviction shop/web-1 201  dev@example.com 192.0.2.1 kubectl/v1.34 op-2",
			"12:00:02 ResponseComplete Metadata deletecollection /secrets/ shop/ 504  system:serviceaccount:shop:operator 10.0.0.7 operator op-3",
			"12:00:03 ResponseComplete Metadata delete rbac.authorization.k8s.io/clusterroles/ /view 403  dev@example.com 192.0.2.1 kubectl/v1.34 op-4",
			"12:00:04 ResponseComplete Metadata update /namespaces/finalize shop/shop 200  dev@example.com 192.0.2.1 kubectl/v1.34 op-5",
			"12:00:05 ResponseStarted Metadata create /pods/exec shop/web-2 201  dev@example.com 192.0.2.1 kubectl/v1.34 op-6",
		},
		"aks-audit-rows.json": {
			"12:00:00 ResponseComplete RequestResponse delete /pods/ shop/web-1 200  dev@example.com 192.0.2.1 kubectl/v1.34 id-1",
			"12:00:01 ResponseComplete Metadata delete /secrets/ shop/key 200 uid-key dev@example.com 192.0.2.1 kubectl/v1.34 id-2",
		},
	} {
		everyWay(t, name, fixture(t, name), func(t *testing.T, r result) {
			var got []string
			for _, e := range r.events {
				got = append(got, fmt.Sprintf("%s %s %s %s %s/%s/%s %s/%s %d %s %s %s %s %s", e.Time.Format("15:04:05"), e.Stage, e.Level, e.Verb,
					e.Group, e.Resource, e.Subresource, e.Namespace, e.Name, e.Code, e.StatusUID, e.Username, e.SourceIP, e.UserAgent, e.AuditID))
			}
			if d := diff(want, got); d != "" {
				t.Fatal(d, r.err)
			}
			if options, _ := r.events[0].Request.Object(); options.Kind != "DeleteOptions" {
				t.Errorf("request body: %s", r.events[0].Request)
			}
		})
	}
}

func TestFormsThatAreNotReadAreNamed(t *testing.T) {
	for reason, input := range map[string]string{
		"--audit-log-format=json":   `2026-03-01T12:00:00Z AUDIT: id="a" stage="ResponseComplete" method="delete" user="dev" response="200"` + "\n",
		"looks like CSV":            "\"time\";\"verb\"\r\n\"12:00\";\"delete\"\r\n",
		"YAML from gcloud":          "---\ninsertId: a\nprotoPayload:\n  request:\n    data: |\n      " + event(1) + "\n",
		"looks like YAML":           "- auditID: a\n  verb: delete\n",
		"audit policy":              "apiVersion: audit.k8s.io/v1\nkind: Policy\n",
		"kubectl get events":        `{"apiVersion":"v1","items":[{"kind":"Event","involvedObject":{"kind":"Pod"}}],"kind":"List"}`,
		"Go client":                 `{"Entry":{"Timestamp":"2026-03-01T12:00:00Z","Payload":{"method_name":"io.k8s.core.v1.pods.delete"}}}`,
		"zip archive":               "PK\x03\x04" + event(1),
		"tar archive":               gzipped("audit.log" + strings.Repeat("\x00", 248) + "ustar" + strings.Repeat("\x00", 250) + lines(event(1))),
		"UTF-32":                    "\xff\xfe\x00\x00" + strings.Repeat("{\x00\x00\x00", 5),
		"without a byte-order mark": inUTF16(event(1), binary.BigEndian),
		"HTML":                      "<!DOCTYPE html>\n<title>Sign in</title>",
		"the input is empty":        " \n",
		"line 1: not JSON":          "hello",
		"not an audit event":        `{"level":"info","msg":"started"}`,
	} {
		everyWay(t, reason, input, fails(reason))
	}
}
