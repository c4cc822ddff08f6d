package cloudwatch

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/sourcetest"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakecloudwatch"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/kube"
)

const (
	group  = "/aws/eks/prod/cluster"
	stream = "kube-apiserver-audit-0123"
)

func TestMain(m *testing.M) {
	must.Do(os.Setenv("AWS_EC2_METADATA_DISABLED", "true"))
	must.Do(os.Setenv("TEST_KEY_ID", fakecloudwatch.AccessKeyID))
	must.Do(os.Setenv("TEST_SECRET_KEY", fakecloudwatch.SecretAccessKey))
	os.Exit(m.Run())
}

// settings has keys of its own, so that the SDK never looks for credentials.
func settings(server *fakecloudwatch.Server) config.CloudWatch {
	return config.CloudWatch{
		Region: fakecloudwatch.Region, Endpoint: server.URL,
		AccessKeyID: config.Secret{Env: "TEST_KEY_ID"}, SecretAccessKey: config.Secret{Env: "TEST_SECRET_KEY"},
		Interval: 20 * time.Millisecond, Lookback: 2 * time.Hour, Lateness: 5 * time.Minute, CallsPerSecond: 500,
	}
}

func onlyWrites() []policy.Need { return nil }

func prod(c config.CloudWatch) *Source { return new(Accounts).Add(c).Cluster("prod", onlyWrites) }

func deletion(name string) string { return `{"verb":"delete","name":"` + name + `"}` }

func TestEmptyPagesThrottlingAndEqualTimes(t *testing.T) {
	t.Parallel()
	rig, server := sourcetest.New(t), fakecloudwatch.Start(t, fakecloudwatch.Options{PageSize: 3})
	anHourAgo := time.Now().Add(-time.Hour)
	var want []string
	put := func(at time.Time) {
		want = append(want, deletion(fmt.Sprint(len(want))))
		server.Put(group, stream, at, want[len(want)-1])
	}
	server.Put(group, stream, anHourAgo.Add(-2*time.Hour), deletion("before the lookback"))
	server.Put(group, "authenticator-0123", anHourAgo, deletion("another log"))
	server.Put(group, stream, anHourAgo, `{"verb":"list"}`)
	for range 20 {
		put(anHourAgo)
	}
	server.Throttle(1)
	rig.Start(prod(settings(server)))
	rig.Await(want...)

	// The log is an hour behind the clock, and these come after others with the same time.
	put(anHourAgo)
	put(anHourAgo)
	rig.AwaitAnyOrder(want...)
	put(anHourAgo.Add(time.Second))
	rig.AwaitAnyOrder(want...)

	rig.AwaitErrors(source.Throttled, 1)
	if stats := server.Stats(); stats.EmptyPages == 0 {
		t.Errorf("the server gave no empty page: %+v", stats)
	}
}

func TestTheSweepFindsWhatThePollHasPassed(t *testing.T) {
	t.Parallel()
	rig, server := sourcetest.New(t), fakecloudwatch.Start(t, fakecloudwatch.Options{})
	c := settings(server)
	c.Lateness = 2 * time.Second
	newest := time.Now().Add(-time.Minute)
	server.Put(group, stream, newest, deletion("prompt"))
	rig.Start(prod(c))
	rig.Await(deletion("prompt"))
	server.Put(group, stream, newest.Add(-1900*time.Millisecond), deletion("late"))
	rig.Await(deletion("prompt"), deletion("late"))

	// The sweep takes the position along once newer events have come.
	server.Put(group, stream, newest.Add(10*time.Second), deletion("newer"))
	settled := newest.Add(8 * time.Second).UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)
	testenv.Eventually(t, func() error {
		if !strings.Contains(string(rig.Bookmark()), settled) {
			return fmt.Errorf("the bookmark is %s, want %s", rig.Bookmark(), settled)
		}
		return nil
	})
	rig.Await(deletion("prompt"), deletion("late"), deletion("newer"))
}

func TestARestartReadsOnlyTheUnsettledMinutesAgain(t *testing.T) {
	t.Parallel()
	rig, server := sourcetest.New(t), fakecloudwatch.Start(t, fakecloudwatch.Options{PageSize: 1})
	ago := func(minutes time.Duration) time.Time { return time.Now().Add(-minutes * time.Minute) }
	server.Put(group, stream, ago(60), deletion("settled"))
	server.Put(group, stream, ago(30), deletion("unsettled"))
	server.Put(group, stream, ago(-600), deletion("from the future"))
	stop := rig.Start(prod(settings(server)))
	first := []string{deletion("settled"), deletion("unsettled"), deletion("from the future")}
	rig.Await(first...)
	stop()

	server.Put(group, stream, ago(34), deletion("late"))
	rig.Start(prod(settings(server)))
	rig.Await(append(first, deletion("late"), deletion("unsettled"), deletion("from the future"))...)
}

func TestADeniedClusterHarmsNoOther(t *testing.T) {
	t.Parallel()
	server := fakecloudwatch.Start(t, fakecloudwatch.Options{})
	account, denied, allowed := new(Accounts).Add(settings(server)), sourcetest.New(t), sourcetest.New(t)
	server.Put(group, stream, time.Now(), deletion("a"))
	server.Put("/aws/eks/staging/cluster", stream, time.Now(), deletion("b"))
	server.Deny(group, true)
	denied.Start(account.Cluster("prod", onlyWrites))
	allowed.Start(account.Cluster("staging", onlyWrites))
	denied.AwaitLog("reason=denied", "logs:FilterLogEvents")
	allowed.Await(deletion("b"))
	server.Deny(group, false)
	denied.Await(deletion("a"))
}

// Fifty clusters in two sources are spread over three replicas, and each always has another page to ask for.
func TestFiftyClustersStayInsideTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		var mu sync.Mutex
		calls := make([]int, 50)
		var clusters sync.WaitGroup
		for replica := range 3 {
			var accounts Accounts
			c := config.CloudWatch{Region: "eu-west-1", CallsPerSecond: 4}
			sources := []*Account{accounts.Add(c), accounts.Add(c)}
			var all []*Source
			for i := range calls {
				all = append(all, sources[i%2].Cluster(fmt.Sprint(i), onlyWrites))
			}
			for i := replica; i < len(all); i += 3 {
				clusters.Go(func() {
					defer all[i].account.quota.use()()
					for all[i].account.quota.wait(ctx) == nil {
						mu.Lock()
						calls[i]++
						mu.Unlock()
					}
				})
			}
		}
		clusters.Wait()
		// Four calls a second for ten minutes are 48 for each cluster.
		if fewest, most := slices.Min(calls), slices.Max(calls); fewest < 47 || most > 49 {
			t.Errorf("the clusters made between %d and %d calls", fewest, most)
		}
	})
}

// The rates here are ten times the real ones, to keep the test short.
func TestFiftyClustersAreAllReadThroughTheSDK(t *testing.T) {
	t.Parallel()
	server := fakecloudwatch.Start(t, fakecloudwatch.Options{CallsPerSecond: 50})
	c := settings(server)
	c.CallsPerSecond = 40
	account, began := new(Accounts).Add(c), time.Now()
	var rigs []*sourcetest.Rig
	for i := range 50 {
		name := fmt.Sprint("cluster-", i)
		server.Put("/aws/eks/"+name+"/cluster", stream, began, deletion(name))
		rigs = append(rigs, sourcetest.New(t))
		rigs[i].Start(account.Cluster(name, onlyWrites))
	}
	for i, rig := range rigs {
		rig.Await(deletion(fmt.Sprint("cluster-", i)))
	}
	if calls := server.Stats().Calls; float64(calls) > 1+c.CallsPerSecond*time.Since(began).Seconds() {
		t.Errorf("%d calls in %v", calls, time.Since(began))
	}
}

func TestTheFilterPassesEveryEventThatTheRulesWant(t *testing.T) {
	for _, packs := range [][]string{nil, {"security"}} {
		cfg := must.Get(config.Load(""))
		cfg.Rules.Packs = packs
		set := must.Get(cfg.LoadRules())
		terms := strings.Fields(strings.NewReplacer(`?`, "", `"`, "").Replace(filterPattern(writeVerbs, set.Needs())))
		if packs == nil && len(terms) == 0 {
			t.Error("the default rules get no filter")
		}
		for _, recording := range []string{"security", "anonymous-curl", "node-drain", "namespace-with-volumes", "exec-probe-timeout"} {
			for line := range strings.Lines(string(testenv.Recording(t, recording))) {
				if len(terms) == 0 || slices.ContainsFunc(terms, func(term string) bool { return strings.Contains(line, term) }) {
					continue
				}
				must.Get(unwrap.Read(strings.NewReader(line), decode.Options{Want: set.Wants, Emit: func(e *audit.Event) {
					t.Errorf("with the packs %q, the filter drops %s %s by %s", packs, e.Verb, e.RequestURI, e.Username)
				}}))
			}
		}
	}
}

func TestFilterPattern(t *testing.T) {
	const writes = `?"create" ?"delete" ?"deletecollection" ?"patch" ?"update"`
	get := []string{"get"}
	for name, c := range map[string]struct {
		need policy.Need
		want string
	}{
		"writes":              {policy.Need{Verbs: []string{"delete"}, Resources: []kube.Resource{{Name: "pods"}}}, writes},
		"a subresource":       {policy.Need{Resources: []kube.Resource{{Name: "pods/exec"}}}, strings.Replace(writes, `?"patch"`, `?"exec" ?"patch"`, 1)},
		"one user's reads":    {policy.Need{Verbs: get, Users: []string{"zoe@example.com"}}, writes + ` ?"zoe@example.com"`},
		"every read":          {policy.Need{Verbs: get}, ""},
		"a wildcard":          {policy.Need{Verbs: get, Resources: []kube.Resource{{Name: "pods/*"}}}, ""},
		"a name JSON escapes": {policy.Need{Verbs: get, Users: []string{"r&d"}}, ""},
		"too long":            {policy.Need{Verbs: get, Users: []string{strings.Repeat("x", 1024)}}, ""},
	} {
		if got := filterPattern(writeVerbs, []policy.Need{c.need}); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnEventThatCloudWatchCutKeepsItsTime(t *testing.T) {
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	cut := `{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"1","stage":"ResponseComplete","requestURI":"/api/v1/namespaces/shop/pods",` +
		`"verb":"deletecollection","user":{"username":"dev"},"responseObject":{"items":[` + strings.Repeat(`{"a":1},`, 40_000) + `{"a":1}`
	var got string
	must.Get(unwrap.Read(strings.NewReader(string(Message(at.UnixMilli(), cut))), decode.Options{Emit: func(e *audit.Event) {
		got = fmt.Sprint(e.Username, " ", e.Verb, " ", e.Time.UTC())
	}}))
	if want := fmt.Sprint("dev deletecollection ", at); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	server := fakecloudwatch.Start(t, fakecloudwatch.Options{})
	check := func(change func(*config.CloudWatch)) error {
		c := settings(server)
		change(&c)
		_, err := prod(c).Check(t.Context())
		return err
	}
	asItIs := func(*config.CloudWatch) {}
	sourcetest.WantFailure(t, check(asItIs), source.Missing, "no log group "+group+" in eu-west-1")
	server.Put(group, "authenticator-0123", time.Now(), "delete")
	sourcetest.WantFailure(t, check(asItIs), source.Missing, "turn on the cluster's audit log")
	server.Put(group, stream, time.Now(), deletion("a"))
	must.OK(t, check(asItIs))

	sourcetest.WantFailure(t, check(func(c *config.CloudWatch) { c.AccessKeyID = c.SecretAccessKey }), source.Denied, "does not accept")
	sourcetest.WantFailure(t, check(func(c *config.CloudWatch) { c.AccessKeyID.Env = "TEST_UNSET" }), source.Denied, "TEST_UNSET is empty")
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	sourcetest.WantFailure(t, check(func(c *config.CloudWatch) { c.Endpoint = closed.URL }), source.Unreachable)

	const trusting = "arn:aws:iam::111122223333:role/trusting"
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Action") != "AssumeRole" || r.FormValue("RoleArn") != trusting {
			http.Error(w, `<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>`, http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>`+
			`<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			fakecloudwatch.AccessKeyID)
	}))
	defer tokens.Close()
	assume := func(role string) func(*config.CloudWatch) {
		// CloudWatch does not accept these keys, so only the role's can work.
		return func(c *config.CloudWatch) {
			c.RoleARN, c.STSEndpoint, c.AccessKeyID = role, tokens.URL, c.SecretAccessKey
		}
	}
	must.OK(t, check(assume(trusting)))
	sourcetest.WantFailure(t, check(assume(trusting+"-nobody")), source.Denied, "sts:AssumeRole")

	server.MakeInfrequentAccess(group)
	sourcetest.WantFailure(t, check(asItIs), source.Other, group+" is of the Infrequent Access class")

	server.Deny(group, true)
	sourcetest.WantFailure(t, check(asItIs), source.Denied, "logs:FilterLogEvents on the log group "+group)
}
