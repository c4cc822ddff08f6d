package vault

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/daemon/internal/store"
	"github.com/kubewitness/kubewitness/daemon/internal/store/storetest"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
)

// rig is a vault on a real NATS. Its keeper works only when a test tells it to.
type rig struct {
	*keeper
	t      testing.TB
	broker *broker.Broker
	losses []Loss
}

func newRig(t testing.TB, size int64) *rig {
	b, s := storetest.Open(t)
	r := &rig{t: t, broker: b}
	v := Open(t.Context(), Options{
		Store: s, Key: must.Get(NewKey(strings.Repeat("k", minSecret))), Size: size, Age: 30 * 24 * time.Hour,
		OpenLosses: func(context.Context) ([]Loss, error) { return r.losses, nil },
		Registry:   prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler),
	})
	var running sync.WaitGroup
	running.Go(func() { v.write(t.Context()) })
	t.Cleanup(running.Wait)
	r.keeper = v.newKeeper()
	return r
}

var start = time.Now().Add(-24 * time.Hour).Truncate(time.Second).UTC()

func after(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func version(namespace, name string, at time.Time, value string) *restore.Change {
	return &restore.Change{
		Key: restore.Key{Resource: kube.ConfigMaps, Namespace: namespace, Name: name}, Action: restore.Written, Time: at,
		APIVersion: "v1", Kind: "ConfigMap", Detail: restore.Whole,
		Body: fmt.Appendf(nil, `{"metadata":{"name":%q},"data":{"value":%q}}`, name, value),
	}
}

func deletion(namespace, name string, at time.Time) *restore.Change {
	return &restore.Change{Key: restore.Key{Resource: kube.ConfigMaps, Namespace: namespace, Name: name}, Action: restore.Deleted, Time: at, User: "ann"}
}

func namespaceDeletion(name string, at time.Time) *restore.Change {
	return &restore.Change{Key: restore.Key{Resource: kube.Namespaces, Name: name}, Action: restore.Deleted, Time: at, User: "ann"}
}

// noise compresses to about the given size.
func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return hex.EncodeToString(data)
}

func (r *rig) put(changes ...*restore.Change) {
	r.t.Helper()
	batch := r.NewBatch()
	for _, c := range changes {
		batch.Add("prod", c)
	}
	must.OK(r.t, batch.Wait(r.t.Context()))
}

func (r *rig) fileAll() {
	r.t.Helper()
	for busy := true; busy; {
		var err error
		busy, err = r.step(r.t.Context(), true)
		must.OK(r.t, err)
	}
}

func (r *rig) tidyAll() {
	r.t.Helper()
	for shelf := range shelfCount {
		must.OK(r.t, r.tidy(r.t.Context(), shelf, thrift{}))
	}
}

func (r *rig) plan(q restore.Query) *restore.Plan {
	r.t.Helper()
	plan, err := restore.Recall(r.t.Context(), r.Of("prod"), restore.NewScope(q), 512<<20)
	must.OK(r.t, err)
	return plan
}

func (r *rig) text(q restore.Query) string {
	r.t.Helper()
	var out strings.Builder
	plan := r.plan(q)
	plan.WriteManifests(&out, nil)
	return out.String() + fmt.Sprint(plan.Missing, plan.Gaps)
}

func (r *rig) wantIn(q restore.Query, want string) {
	r.t.Helper()
	if got := r.text(q); !strings.Contains(got, want) {
		r.t.Errorf("%+v lacks %.100q:\n%.1000s", q, want, got)
	}
}

// count gives how many changes of a namespace are stored, older versions included.
func (r *rig) count(namespace string) (n int) {
	_, err := r.Of("prod").Search(r.t.Context(), restore.Search{Older: true, WithoutBodies: true, Wants: func(c *restore.Change) bool {
		if c.Key.Namespace == namespace {
			n++
		}
		return false
	}}, nil)
	must.OK(r.t, err)
	return n
}

func TestAnswersAreTheSameWhereverAChangeIs(t *testing.T) {
	t.Parallel()
	r := newRig(t, 64<<20)
	large := noise(1400 << 10) // It takes more than one message.
	var changes []*restore.Change
	for i := range 5 {
		changes = append(changes, version("shop", "settings", after(i*100), fmt.Sprint("v", i)), version("blog", "settings", after(i*100), "other"))
	}
	changes = append(changes, version("shop", "large", after(350), large), namespaceDeletion("shop", after(1000)))
	r.put(changes...)
	for _, next := range []func(){func() { r.put(changes...) }, r.fileAll, r.tidyAll, r.tidyAll} {
		next()
		if n := len(r.plan(restore.Query{Namespace: "shop"}).Manifests); n != 3 {
			t.Errorf("got %d manifests, want the namespace and its two objects", n)
		}
		r.wantIn(restore.Query{Namespace: "shop"}, "value: v4\n")
		r.wantIn(restore.Query{Name: "large"}, large)
		r.wantIn(restore.Query{Namespace: "shop", Name: "settings", At: after(250)}, "value: v2\n")
	}
	if n := r.count("shop"); n != 6 {
		t.Errorf("%d versions are stored, want 6 with no repeat", n)
	}
	if plan := must.Get(restore.Recall(t.Context(), r.Of("staging"), restore.NewScope(restore.Query{}), 1<<20)); !plan.IsEmpty() {
		t.Errorf("another cluster has %+v", plan)
	}
	if _, err := restore.Recall(t.Context(), r.Of("prod"), restore.NewScope(restore.Query{}), 1<<20); !errors.Is(err, restore.ErrTooMuch) {
		t.Errorf("past its budget, the error is %v", err)
	}

	// A version that has been given up is never replaced by the one before it.
	must.OK(t, r.dropOlder(t.Context(), func(store.Parcel) bool { return true }))
	r.wantIn(restore.Query{Namespace: "shop", Name: "settings", At: after(50)}, "value: v0\n")
	r.wantIn(restore.Query{Namespace: "shop", Name: "settings", At: after(250)}, "the vault has no body of the change")
}

func TestAHeadKeepsEveryField(t *testing.T) {
	want := entry{cluster: "prod", Change: restore.Change{
		Key:    restore.Key{Resource: kube.Deployments, Namespace: "shop", Name: "web"},
		Action: restore.Swept, Time: after(1), AuditID: "a", User: "u", Controller: "c", Body: []byte("{}"), Detail: restore.Whole,
		APIVersion: "apps/v1", Kind: "Deployment", UID: "1", ResourceVersion: 1 << 40, Generation: 3, Terminating: true, Replicas: new(int64(-2)), Running: 4,
		ChosenPorts: []int64{30001, 30002}, ChoseAddress: true, LabelSelector: "a=b", Patch: "{}", FieldSelector: "c=d", ReplacedAt: after(2),
	}}
	for field, value := range reflect.ValueOf(want.Change).Fields() {
		if field.IsExported() && value.IsZero() {
			t.Errorf("%s is not tested, and may not be stored", field.Name)
		}
	}
	key, p := must.Get(NewKey(strings.Repeat("k", minSecret))), packer{}
	p.add(&want)
	// The second was written by the first release that had a vault. Never write it again.
	released := must.Get(hex.DecodeString("010262a6d39013ae0bf25b26540293a2d4b9000000870000001b0405553ee7c3184a86f640f742c032b1cabcaeb1f79fd9828ccf20e310" +
		"d34342431c174c8ef82bde322dd3b4b20569e723652ebd69c69e80c21c0eda0f433ed1cb2c530799aa371485c6b0041a39621ae5d09cb2a549fc896ed6911138a4" +
		"b9ea7879fe3bae177879a06b7e2bb704e8df07cbe989a83e1c6e05e0e0b81d7cd85eb92729ae1bbf691a68b8ca30430420c88ce58298d198482385f1bff1309fe66143bc"))
	for i, block := range [][]byte{p.seal(key, quick), released} {
		u, found := unpacker{key: key}, 0
		must.OK(t, u.each(block, func(e *entry) error {
			got := entry{cluster: e.cluster, Change: e.Change}
			got.Body, found = must.Get(u.body(e)), found+1
			if i == 1 {
				want.Time, want.ReplacedAt, want.Patch = time.Unix(1790000000, 0).UTC(), time.Unix(1790000001, 0).UTC(), ""
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("block %d:\n got %+v\nwant %+v", i, got, want)
			}
			return nil
		}))
		if found != 1 {
			t.Errorf("block %d has %d entries", i, found)
		}
	}
	if row, place := rowOf("prod", "shop"), placeInRow("web"); row != 48 || place != 4 {
		t.Errorf("an object has moved to place %d in row %d, so stored ones would not be found", place, row)
	}
}

func TestDamageCostsOnlyWhatItHit(t *testing.T) {
	t.Parallel()
	r := newRig(t, 64<<20)
	block := func(name string) []byte {
		r.packer.add(&entry{cluster: "prod", Change: *version("shop", name, after(0), name)})
		return r.packer.seal(r.Key, quick)
	}
	for at := range block("hit") {
		hit := block("hit")
		hit[min(at, len(hit)-1)] ^= 0x10
		err := r.unpacker.each(hit, func(e *entry) error { _, err := r.unpacker.body(e); return err })
		if !errors.Is(err, errDamaged) {
			t.Fatalf("a flipped bit in byte %d gives %v", at, err)
		}
	}
	hit := block("hit")
	hit[blockHeader+3] ^= 1
	must.OK(t, r.inbox.Append(t.Context(), store.Parcel{Subject: r.Key.id, Data: append(hit, block("beside")...)}))
	r.put(version("shop", "large", after(0), noise(2500<<10)))
	stream := must.Get(r.broker.JS.Stream(t.Context(), "KUBEWITNESS_VAULT_INBOX"))
	must.OK(t, stream.DeleteMsg(t.Context(), 3)) // the second part of the large one
	r.put(version("shop", "behind", after(0), "behind"), namespaceDeletion("shop", after(10)))

	r.wantIn(restore.Query{Namespace: "shop"}, "the vault has damage in 2 places")
	for _, next := range []func(){func() {}, r.fileAll} {
		next()
		r.wantIn(restore.Query{Namespace: "shop"}, "value: beside\n")
		r.wantIn(restore.Query{Namespace: "shop"}, "value: behind\n")
	}
}

func TestAtItsLimitTheLeastUsefulGoesFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, MinSize)
	const size = 200 << 10
	r.losses = []Loss{{Cluster: "prod", Namespaces: []string{"open"}, Since: after(0), Until: after(100)}}
	r.put(version("live", "old", after(0), "kept"), version("open", "lost", after(0), "kept"), deletion("open", "lost", after(50)),
		version("closed", "lost", after(0), "kept"), deletion("closed", "lost", after(50)))
	fill := func(rounds int, changes func(i int) []*restore.Change) {
		for i := range rounds {
			if r.put(changes(i)...); i%5 == 0 {
				r.fileAll()
			}
		}
		r.fileAll()
		r.wantIn(restore.Query{Namespace: "live", At: time.Now()}, "value: kept\n")
		r.wantIn(restore.Query{Namespace: "open"}, "value: kept\n")
	}

	fill(80, func(i int) []*restore.Change {
		return []*restore.Change{version("busy", "one", after(100+i), noise(size))}
	})
	r.wantIn(restore.Query{Namespace: "closed"}, "value: kept\n")
	if n := r.count("busy"); n < 20 || n > 60 {
		t.Errorf("%d of 80 versions are kept, where about 45 fit", n)
	}

	fill(80, func(i int) []*restore.Change {
		name := fmt.Sprint("gone-", i)
		return []*restore.Change{version("closed", name, after(200), noise(size)), deletion("closed", name, after(300))}
	})
	if n := r.count("busy"); n > 2 {
		t.Errorf("%d versions of one object are kept, while deleted objects go", n)
	}

	// With nothing else left to give up, it still takes what is new.
	for i := range 80 {
		r.put(version("many", fmt.Sprint("live-", i), after(1000+i), noise(size)))
		r.fileAll()
	}
	r.wantIn(restore.Query{Namespace: "many", Name: "live-79", At: time.Now()}, "kind: ConfigMap")
	if u := must.Get(r.measure(t.Context())); u.bytes > MinSize {
		t.Errorf("it holds %d bytes", u.bytes)
	}
}

func TestAgeTakesDeletedObjectsAndNoLiveOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, 64<<20)
	long := start.Add(-60 * 24 * time.Hour)
	r.losses = []Loss{{Cluster: "prod", Namespaces: []string{"open"}, Since: long, Until: long.Add(time.Hour)}}
	for _, namespace := range []string{"live", "gone", "open"} {
		for i := range 20 {
			r.put(version(namespace, fmt.Sprint("map-", i), long, "kept"))
		}
	}
	r.put(namespaceDeletion("gone", long.Add(time.Minute)), namespaceDeletion("open", long.Add(time.Minute)))
	r.fileAll()
	r.tidyAll()
	if live, gone, open := r.count("live"), r.count("gone"), r.count("open"); live != 20 || gone != 0 || open != 20 {
		t.Errorf("it keeps %d live objects, %d that went long ago, and %d that an open incident lost", live, gone, open)
	}
}

func TestABrokenVaultSaysSoAndMendsItself(t *testing.T) {
	t.Parallel()
	r := newRig(t, 64<<20)
	must.OK(t, r.broker.JS.DeleteStream(t.Context(), "KUBEWITNESS_VAULT_INBOX"))
	batch := r.NewBatch()
	batch.Add("prod", version("shop", "lost", after(0), "a"))
	if err := batch.Wait(t.Context()); err == nil || r.Status().State != api.VaultFailing {
		t.Errorf("the error is %v, and the status %+v", err, r.Status())
	}
	r.check(t.Context())
	batch = r.NewBatch()
	batch.Add("prod", version("shop", "kept", after(0), "kept"))
	batch.Send()
	<-batch.sent[0].done
	r.wantIn(restore.Query{At: after(1)}, "value: kept\n")
}

// BenchmarkRestoreFromAMillion restores 1,000 deleted objects from a vault of a million versions, which are
// spread in three ways. It also reports what each version costs to store.
func BenchmarkRestoreFromAMillion(b *testing.B) {
	for _, shape := range []struct{ namespaces, objects int }{{100, 100_000}, {1, 1000}, {1, 100_000}} {
		b.Run(fmt.Sprintf("%d objects in %d namespaces", shape.objects, shape.namespaces), func(b *testing.B) {
			const versions = 1_000_000
			r := newRig(b, 512<<20)
			key := func(i int) restore.Key {
				i %= shape.objects
				return restore.Key{Resource: kube.Deployments, Namespace: fmt.Sprint("team-", i%shape.namespaces), Name: fmt.Sprint("app-", i)}
			}
			batch, raw := r.NewBatch(), 0
			for i := range versions {
				c, _ := restore.Sighting(kube.Deployments, "", "", deployment(key(i), i), start.Add(time.Duration(i)*time.Millisecond))
				c.Action, c.AuditID, c.User, raw = restore.Written, noise(18), "system:serviceaccount:argocd:argocd-application-controller", raw+len(c.Body)
				if batch.Add("prod", c); i%10_000 == 0 {
					must.OK(b, batch.Wait(b.Context()))
					r.fileAll()
				}
			}
			for i := range 1000 {
				batch.Add("prod", &restore.Change{Key: key(i * shape.namespaces), Action: restore.Deleted, Time: after(2000)})
			}
			must.OK(b, batch.Wait(b.Context()))
			if n := r.count("team-0") * shape.namespaces; n < versions {
				b.Fatalf("only about %d versions are stored", n)
			}
			scope := restore.NewScope(restore.Query{Namespace: "team-0", Since: after(1999)})
			for b.Loop() {
				plan := must.Get(restore.Recall(b.Context(), r.Of("prod"), scope, 512<<20))
				if plan.WriteManifests(io.Discard, nil); len(plan.Manifests) != 1000 {
					b.Fatalf("%d manifests", len(plan.Manifests))
				}
			}
			b.ReportMetric(float64(raw)/versions, "body-B/version")
			b.ReportMetric(float64(must.Get(r.measure(b.Context())).bytes)/versions, "stored-B/version")
		})
	}
}

// deployment is a body as an apiserver gives it. Each version has an image, a checksum and times of its own.
func deployment(key restore.Key, version int) []byte {
	uid := sha256.Sum256([]byte(key.String()))
	return fmt.Appendf(nil, `{"kind":"Deployment","apiVersion":"apps/v1","metadata":{"name":%[1]q,"namespace":%[2]q,"uid":"%[3]x","resourceVersion":"%[4]d",`+
		`"generation":%[4]d,"creationTimestamp":"2026-03-01T12:00:00Z","labels":{"app.kubernetes.io/instance":%[1]q,"app.kubernetes.io/managed-by":"Helm",`+
		`"app.kubernetes.io/name":%[1]q},"annotations":{"deployment.kubernetes.io/revision":"%[4]d","meta.helm.sh/release-name":%[1]q,"meta.helm.sh/release-namespace":%[2]q}},`+
		`"spec":{"replicas":3,"selector":{"matchLabels":{"app.kubernetes.io/name":%[1]q}},"template":{"metadata":{"labels":{"app.kubernetes.io/name":%[1]q},`+
		`"annotations":{"checksum/config":%[5]q}},"spec":{"containers":[{"name":"app","image":"registry.example.com/%[2]s/%[1]s:%[6]s","ports":[{"name":"http",`+
		`"containerPort":8080,"protocol":"TCP"}],"env":[{"name":"DATABASE_URL","valueFrom":{"secretKeyRef":{"name":%[1]q,"key":"url"}}},{"name":"LOG_LEVEL","value":"info"}],`+
		`"resources":{"limits":{"memory":"512Mi"},"requests":{"cpu":"100m","memory":"256Mi"}},"readinessProbe":{"httpGet":{"path":"/ready","port":"http","scheme":"HTTP"},`+
		`"timeoutSeconds":1,"periodSeconds":10,"successThreshold":1,"failureThreshold":3},"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File",`+
		`"imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Always","terminationGracePeriodSeconds":30,"dnsPolicy":"ClusterFirst","serviceAccountName":%[1]q,`+
		`"securityContext":{},"schedulerName":"default-scheduler"}},"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":"25%%","maxSurge":"25%%"}},`+
		`"revisionHistoryLimit":10,"progressDeadlineSeconds":600},"status":{"observedGeneration":%[4]d,"replicas":3,"updatedReplicas":3,"readyReplicas":3,"availableReplicas":3,`+
		`"conditions":[{"type":"Available","status":"True","lastUpdateTime":%[7]q,"lastTransitionTime":%[7]q,"reason":"MinimumReplicasAvailable",`+
		`"message":"Deployment has minimum availability."}]}}`,
		key.Name, key.Namespace, uid[:18], version+1, noise(32), noise(4), after(version).Format(time.RFC3339))
}
