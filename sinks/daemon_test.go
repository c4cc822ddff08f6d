package sinks_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakepager"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// process is the real kubewitness serve, with Slack set up by variables alone.
type process struct {
	*rig
	cmd                  *exec.Cmd
	webhook, admin, nats string
}

func (r *rig) serve(env []string, flags ...string) *process {
	var out testenv.Log
	p := &process{rig: r, cmd: exec.Command(testenv.Binary(r), "serve", "--insecure", "--data-dir", r.dir+"/data",
		"--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")}
	p.cmd.Args = append(p.cmd.Args, flags...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), &out, &r.log
	must.OK(r, p.cmd.Start())
	r.Cleanup(func() { p.end(syscall.SIGKILL) })
	r.eventually(func() error {
		found := regexp.MustCompile(`(?s)webhook +(\S+).*admin +(\S+).*NATS +(\S+) `).FindStringSubmatch(out.String())
		if found == nil {
			return fmt.Errorf("serve has printed %q", out.String())
		}
		p.webhook, p.admin, p.nats = found[1], found[2], found[3]
		return nil
	})
	return p
}

func (p *process) end(signal os.Signal) {
	if p.cmd.Process.Signal(signal) == nil {
		_ = p.cmd.Wait() // it ends by the signal
	}
}

var timestamp = regexp.MustCompile(`Timestamp":"[^"]*\.\d{6}Z"`)

// post sends a recording as if it had just happened, with pairs of words replaced.
func (p *process) post(recording string, replace ...string) {
	now := `Timestamp":"` + time.Now().UTC().Format("2006-01-02T15:04:05.000000Z") + `"`
	body := strings.NewReplacer(replace...).Replace(timestamp.ReplaceAllString(string(testenv.Recording(p, recording)), now))
	p.eventually(func() error {
		resp, err := http.Post(p.webhook, "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		if resp.Body.Close(); resp.StatusCode != http.StatusOK {
			return fmt.Errorf("the webhook answered %s", resp.Status)
		}
		return nil
	})
}

// run gives a command's output, which must hold all of want.
func (p *process) run(succeeds bool, line string, want ...string) string {
	p.Helper()
	out, err := exec.Command(testenv.Binary(p), append(strings.Fields(line), "--server", p.admin)...).CombinedOutput()
	if (err == nil) != succeeds || !testenv.ContainsAll(string(out), want...) || bytes.ContainsRune(out, '\x1b') {
		p.Fatalf("kubewitness %s: %v, want %q in:\n%s", line, err, want, out)
	}
	return string(out)
}

func TestDaemonPostsOneMessageAnIncidentThroughRestarts(t *testing.T) {
	r := newRig(t)
	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Status: 429, RetryAfter: 2}, fakeslack.Fault{Method: post, Times: 1, Hang: true, Late: true})
	p := r.serve(r.slack.BotEnv())
	p.post("impersonated-markup-agent")
	r.message("operator-manager", "<!channel>")
	p.end(syscall.SIGKILL) // while Slack has yet to answer

	r.slack.Fail(fakeslack.Fault{Method: post, Times: 1, Status: 503})
	p = r.serve(r.slack.BotEnv())
	p.post("cascade-from-deployment")
	r.message("40 pods", "deployment web")
	p.end(syscall.SIGTERM)

	r.serve(r.slack.BotEnv())
	for _, words := range []string{"operator-manager", "deployment web"} {
		r.eventually(func() error {
			m := r.message(words)
			if strings.Contains(m.String(), "Acknowledged") {
				return nil
			}
			return fmt.Errorf("not acknowledged yet; pressing gave %w", r.slack.Press(m, "Acknowledge", "U111"))
		})
	}
	messages := r.slack.Messages()
	if len(messages) != 2 {
		t.Fatalf("messages: %q", messages)
	}
	if m := r.message("<!channel>"); fmt.Sprint(m.Pings, m.Links) != "[@U111] []" {
		t.Errorf("the message with markup pings %q and links to %q", m.Pings, m.Links)
	}
}

func TestSilenceAndAlertsCommands(t *testing.T) {
	r := newRig(t)
	p := r.serve(r.slack.WebhookEnv())
	p.run(true, "alerts", "No alerts")
	p.run(true, "silence list", "No silence")
	p.run(false, "silence add namespace=cicd", "--reason")
	p.run(false, "silence add namespaces=cicd --reason x", "did you mean namespace?")
	p.run(false, "silence add namespace=~ci.* --reason x", "want NAME=PATTERN")
	p.run(false, "silence add namespace=cicd --reason x --for 1y", "not a duration")
	p.run(false, "silence add label:=x --reason x", "want a key")
	p.run(true, "silence add label:example.com/team=pay* annotation:owner=ann --reason x", "label:example.com/team=pay* annotation:owner=ann")
	p.run(false, "silence lsit", "unknown command")
	var added silence.Silence
	must.OK(t, json.Unmarshal([]byte(p.run(true, "silence add namespace=ci*,test user=operator-manager --for 2d --author ann --reason migration\x1b -o json")), &added))
	if hours := added.Until.Sub(added.CreatedAt).Round(time.Hour).Hours(); hours != 48 {
		t.Errorf("it lasts %v hours", hours)
	}

	p.end(syscall.SIGKILL)
	p = r.serve(r.slack.WebhookEnv())
	p.run(true, "silence list", added.ID, "namespace=ci*,test user=operator-manager", "ann", "migration")
	conn, err := nats.Connect(p.nats)
	must.OK(t, err)
	defer conn.Close()
	sub, err := conn.SubscribeSync("kubewitness.alerts.>")
	must.OK(t, err)
	must.OK(t, conn.Flush())
	p.post("impersonated-markup-agent", "*cleanup*", `\u001b[2J`)
	published, err := sub.NextMsg(time.Minute)
	must.OK(t, err)
	var a alert.Alert
	must.OK(t, json.Unmarshal(published.Data, &a))
	if a.Silenced == nil || a.Silenced.ID != added.ID {
		t.Fatalf("on NATS it is marked %+v", a.Silenced)
	}
	p.post("cascade-from-deployment")
	r.message("deployment web")
	if messages := r.slack.Messages(); len(messages) != 1 {
		t.Errorf("messages: %q", messages)
	}
	p.run(true, "alerts --status firing", a.ID, ", silenced", "operator-manager", "deployment web")
	p.run(false, "alerts --cluster other", "did you mean default?")
	p.run(true, "alerts "+a.ID[:10], "operator-manager as dev@example.com", a.AuditIDs[0], a.Objects[5], "claims to be ann", "exceptions:")
	p.run(false, "alerts ffffffffffffffffff", "HTTP 404")

	p.run(false, "silence remove nonesuch "+added.ID, "no such silence", "Removed silence "+added.ID)
	r.message("operator-manager")
}

func TestDaemonPagesOnceAndResolvesWhenSomeoneClosesTheIncidentInSlack(t *testing.T) {
	pd := newPager(t)
	flags := []string{"--config", pd.config(buttons + pd.yaml).Path()}
	onePage := func(status string) {
		pd.eventually(func() error {
			if pages := pd.Pages(); len(pages) != 1 || pages[0].Status != status {
				return fmt.Errorf("the pages are %+v, want one that is %s", pages, status)
			}
			return nil
		})
	}
	pd.FailNext(fakepager.Fault{Hang: true, Late: true})
	p := pd.serve(nil, flags...)
	p.post("cascade-from-deployment")
	onePage("triggered")
	p.end(syscall.SIGKILL) // PagerDuty has yet to answer.

	p = pd.serve(nil, flags...)
	m := pd.message("dev@example.com", "deployment shop/web", "kubewitness incidents ")
	pd.press(m, "Acknowledge", "U111")
	onePage("acknowledged")
	pd.press(m, "Close…", "U111")
	pd.eventually(func() error { return pd.slack.Submit("U111", "We meant to") })
	onePage("resolved")
	pd.message("Closed by <@U111>", "We meant to")
	p.run(true, "actions", "acknowledge", "close", "slack:U111", "We meant to")
	if messages := pd.slack.Messages(); len(messages) != 1 {
		t.Errorf("messages: %q", messages)
	}
}

func TestDaemonReloadsRoutesAndBeatsOnceEventsArrive(t *testing.T) {
	r := newRig(t)
	heard := r.receive(func(*http.Request, []byte) string { return "beat" })
	const heartbeat = "heartbeat: {url: {file: receiver}, interval: 1s}\n"
	p := r.serve(nil, "--config", r.config(bot+heartbeat).Path())
	r.logged("the heartbeat is withheld")
	r.config(bot + "  routes: [{namespaces: shop, channel: '#shop'}]\n" + heartbeat)
	r.logged("reloading the sinks")
	p.post("cascade-from-deployment")
	r.message("#shop", "deployment web")
	heard("beat\n")
}

func TestCheckSendsATest(t *testing.T) {
	r := newRig(t)
	check := func() ([]byte, error) {
		cmd := exec.Command(testenv.Binary(t), "check", "--send-test")
		cmd.Env = append(os.Environ(), r.slack.BotEnv()...)
		return cmd.CombinedOutput()
	}
	if out, err := check(); err != nil || len(r.slack.Messages()) != 1 {
		t.Errorf("%v, with %d messages:\n%s", err, len(r.slack.Messages()), out)
	}
	r.slack.Fail(fakeslack.Fault{Error: "token_revoked"})
	if out, err := check(); err == nil || !testenv.ContainsAll(string(out), "FAIL", "token_revoked") {
		t.Errorf("%v:\n%s", err, out)
	}
}
