package audit_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	k8saudit "k8s.io/apiserver/pkg/audit"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/internal/testenv"
)

var codec = k8saudit.Codecs.UniversalDecoder(auditv1.SchemeGroupVersion)

func byCodec(batch []byte) ([]auditv1.Event, error) {
	var l auditv1.EventList
	err := runtime.DecodeInto(codec, batch, &l)
	return l.Items, err
}

// disagreement compares an event with the codec's reading of it.
func disagreement(k *auditv1.Event, got audit.Event) string {
	want := audit.Event{
		Head:  audit.Head{Stage: cmp.Or(string(k.Stage), audit.StageResponseComplete), Verb: k.Verb, Username: k.User.Username},
		Level: string(k.Level), AuditID: string(k.AuditID), RequestURI: k.RequestURI, UserAgent: k.UserAgent,
		Groups:   k.User.Groups,
		Time:     cmp.Or(k.StageTimestamp.UTC(), k.RequestReceivedTimestamp.UTC(), got.Time),
		Received: cmp.Or(k.RequestReceivedTimestamp.UTC(), got.Time),
	}
	if k.User.Extra != nil {
		want.Extra = map[string][]string{}
	}
	for key, values := range k.User.Extra {
		want.Extra[key] = values
	}
	if k.ImpersonatedUser != nil {
		want.Impersonated = k.ImpersonatedUser.Username
	}
	if n := len(k.SourceIPs); n > 0 {
		want.SourceIP = k.SourceIPs[n-1]
	}
	if ref := k.ObjectRef; ref != nil && ref.Resource != "" {
		want.Group, want.Resource, want.Subresource, want.Namespace, want.Name = ref.APIGroup, ref.Resource, ref.Subresource, ref.Namespace, ref.Name
	} else { // ours come from the URI
		got.Group, got.Resource, got.Subresource, got.Namespace, got.Name = "", "", "", "", ""
	}
	if s := k.ResponseStatus; s != nil {
		want.Code, want.StatusMessage = int(s.Code), s.Message
		if s.Details != nil {
			want.StatusUID = string(s.Details.UID)
			for _, c := range s.Details.Causes {
				want.StatusCauses = append(want.StatusCauses, audit.StatusCause{Reason: string(c.Type), Message: c.Message, Field: c.Field})
			}
		}
	}
	if k.RequestObject != nil {
		want.Request = k.RequestObject.Raw
	}
	if k.ResponseObject != nil {
		want.Response = k.ResponseObject.Raw
	}
	var items string
	if len(want.Response) > 256<<10 {
		items = diff(summaries(want.Response), summaries(got.Response))
		want.Response, want.Shrunk = got.Response, true
	}
	annotations := jsonview.Parse(got.Annotations).Texts()
	got.Annotations = nil
	return diff(want, got) + diff(k.Annotations, annotations) + items
}

// summaries is what a huge list must keep, read by the standard library.
func summaries(body []byte) []audit.Object {
	var o struct{ Items []audit.Object }
	_ = json.Unmarshal(body, &o)
	for i := range o.Items {
		o.Items[i].Kind, o.Items[i].Status.Conditions = "", nil
		delete(o.Items[i].Metadata.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
	}
	return o.Items
}

func agrees(t *testing.T, batch []byte, got result) {
	t.Helper()
	want, err := byCodec(batch)
	if err != nil || got.err != nil || len(got.events) != len(want) || len(want) == 0 {
		t.Fatalf("the codec: %d events, error %v; ours: %+v, error %v", len(want), err, got.Stats, got.err)
	}
	for i := range want {
		if d := disagreement(&want[i], got.events[i]); d != "" {
			t.Fatalf("event %d: %s", i, d)
		}
	}
}

func TestAgreesWithTheCodecOnEveryRecording(t *testing.T) {
	dir := filepath.Join(testenv.Root(), "testdata", "recordings")
	for _, name := range recordings(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			batch := list(recorded(t, name)...)
			got := readString(batch)
			agrees(t, []byte(batch), got)
			got.sort()
			if file := readFiles(files.Options{}, filepath.Join(dir, name+".jsonl.gz")); !reflect.DeepEqual(got, file) {
				t.Errorf("as a file: %+v, error %v; as a batch: %+v", file.Stats, file.err, got.Stats)
			}
		})
	}
	bodies, _ := filepath.Glob(filepath.Join(dir, "webhook", "*.json.gz"))
	if len(bodies) == 0 {
		t.Fatal("no webhook bodies")
	}
	for _, path := range bodies {
		packed, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		z, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			t.Fatal(err)
		}
		batch, _ := io.ReadAll(z)
		agrees(t, batch, read(bytes.NewReader(batch)))
	}
}

// FuzzAgreesWithTheCodec puts the fuzzer's members into the middle event of a batch.
func FuzzAgreesWithTheCodec(f *testing.F) {
	for _, members := range []string{
		`"v\u0065rb":"p\u0061tch"`, `"Verb":"get","VERB":"get","auditid":"x","user":{"Username":"x"}`,
		`"verb":"get","verb":null,"user":{"username":"a"},"user":null`, `"objectRef":null,"responseStatus":null`,
		`"objectRef":{"name":"x"},"responseStatus":{"details":{"uid":"u"}},"impersonatedUser":{"username":"b"}`,
		`"requestObject":{"verb":"get","user":{"username":"x"},"items":[` + event(8) + "," + event(9) + `]},"responseObject":null`,
		"\"userAgent\":\"\xff\\ud800 \\ud83d\\ude00\"", `"user":{"extra":{"a":["b"]},"groups":[]},"sourceIPs":["a","b"]`,
		`"annotations":{"a":"\"},{\"kind\":\"Event\""}`, `"x":[1e5,-0.1,true,null]`, `"x":[tru]`, `"x":"\q"`,
	} {
		f.Add(members)
	}
	f.Fuzz(func(t *testing.T, members string) {
		batch := []byte(list(event(1), event(2, members), event(3)))
		got := read(bytes.NewReader(batch))
		if !json.Valid(batch) {
			// Whole documents, one after another, are input too.
			if got.err == nil && firstValueIsBroken(batch) {
				t.Fatalf("accepted broken JSON: %+v", got.Stats)
			}
			return
		}
		want, err := byCodec(batch)
		if err != nil || len(want) != 3 || want[1].Verb == "" || !json.Valid([]byte("{"+members+"}")) || knownToDiffer(members) {
			return
		}
		agrees(t, batch, got)
	})
}

func firstValueIsBroken(data []byte) bool {
	return json.NewDecoder(bytes.NewReader(data)).Decode(new(json.RawMessage)) != nil
}

// knownToDiffer: of a map or list that is given twice the codec keeps parts of both, and we the
// last. No apiserver writes that, nor the field in which OpenShift's collector keeps the level.
func knownToDiffer(members string) bool {
	return strings.Count(members, "extra") > 1 || strings.Count(members, "annotations") > 1 || strings.Count(members, "causes") > 1 ||
		strings.Count(members, "message") > 1 || strings.Contains(members, "k8s_audit_level") ||
		strings.Contains(members, "null") && (strings.Contains(members, "groups") || strings.Contains(members, "sourceIPs"))
}

// FuzzAnyInput checks that nothing panics, and that how the bytes arrive changes nothing.
func FuzzAnyInput(f *testing.F) {
	for _, input := range shapes(run(0, 4, 1)) {
		f.Add(input)
	}
	f.Add(fixture(f, "gke.json"))
	f.Add(fixture(f, "aks-audit-rows.json"))
	f.Add(lines(event(1, `"requestObject":{"a":"bcd"}`)[:420], `{"log":`+quote(event(2)[:300])+`}`))
	f.Fuzz(func(t *testing.T, input string) {
		whole, crumbs, file := readString(input), read(iotest.OneByteReader(strings.NewReader(input))), readStdin(input)
		if (whole.err == nil) != (crumbs.err == nil) || whole.err == nil && !reflect.DeepEqual(whole.events, crumbs.events) {
			t.Fatalf("at once: %+v, %v; byte by byte: %+v, %v", whole.Stats, whole.err, crumbs.Stats, crumbs.err)
		}
		if whole.Events != len(whole.events) || whole.err == nil && file.Events != whole.Events {
			t.Fatalf("emitted %d; as a request: %+v; as a file: %+v, %v", len(whole.events), whole.Stats, file.Stats, file.err)
		}
		for _, e := range whole.events {
			for _, body := range []audit.Body{e.Request, e.Response, e.Annotations} {
				if body.Object(); body != nil && !json.Valid(body) {
					t.Fatalf("a body is not JSON: %s", body)
				}
			}
		}
	})
}
