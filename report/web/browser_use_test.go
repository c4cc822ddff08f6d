package web

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/internal/testenv/stories"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func (p *tab) value(selector string) string {
	return p.MustEval(`s => document.querySelector(s).value`, selector).Str()
}

func (p *tab) texts(selector string) (texts []string) {
	for _, text := range p.MustEval(`s => [...document.querySelectorAll(s)].map(e => e.innerText)`, selector).Arr() {
		texts = append(texts, text.Str())
	}
	return texts
}

func (f *fixture) searchByAnyName(t *testing.T, p *tab) {
	for _, address := range []string{f.open + "/incidents/" + stories.Shop, f.save(t, stories.Shop)} {
		p.open(address)
		for _, c := range [][2]string{
			{"deployment.apps/web", "deployments/web"}, {"pvc/data", "persistentvolumeclaims/data"}, {"argocd/shop", "applications.argoproj.io/shop"},
		} {
			p.enter("[name=q]", c[0])
			p.await(".objects tbody code", c[1])
			p.await("[role=status]", "1 to 1 of 1")
		}
	}
	p.open(f.open + "/deletions")
	p.enter("[name=name]", "deploy/cart")
	p.await("#found-title", "1 deletion")
	if kind, name := p.value("[name=resource]"), p.value("[name=name]"); kind != "" || name != "deploy/cart" {
		t.Errorf("the fields have become %q and %q", kind, name)
	}
	p.enter("[name=name]", "shop/data")
	p.await("tbody code", "persistentvolumeclaims/data")
}

func (f *fixture) chooseAndMistype(t *testing.T, p *tab) {
	p.open(f.open + "/?text=nothing-like-it")
	p.await("h2", "No incidents")
	if p.count(".chart rect.critical") != 1 {
		t.Error("the chart has lost its colours with the list")
	}
	p.MustElement("select[name=cluster]").MustSelect("staging")
	p.enter("[name=text]", "alice")
	p.await(".heading .muted", "0 objects")

	p.open(f.open + "/deletions/?name=cart")
	p.await("#found-title", "1 deletion")
	p.open(f.open + "/incidents/" + stories.Shop + "/")
	p.await("h1", "deleted Application shop")
	p.open(f.open + "/no/such/page")
	p.await("h1", "Not found")
	p.MustElementR("main a", "See all").MustClick()
	p.await("#list-title", "4 incidents")
}

func (f *fixture) pageThroughOneInstant(t *testing.T, p *tab) {
	const rows = 2*deletionsPerPage + 50
	log, at := lookup.NewLog("prod", history.Query{}), time.Now().Add(-time.Minute)
	deletion := func(at time.Time, objects ...rules.Deleted) {
		log.Options().OnDeletion(rules.Deletion{Time: at, Actor: alert.Actor{User: "ann"}, Verb: "deletecollection", Resource: "pods", Namespace: "shop", Objects: objects})
	}
	deletion(at.Add(-time.Hour))
	for i := range rows - 1 {
		deletion(at.Add(time.Duration(i/430)*time.Second), rules.Deleted{Name: fmt.Sprint("web-", i)})
	}
	address := serve(t, pages(log.Finish(rules.Result{}), openGate())) + "/deletions"
	seen := map[string]int{}
	for page, next := 0, address; next != "" && page < 5; page++ {
		p.open(next)
		for _, name := range p.texts("tbody code") {
			seen[name]++
		}
		next = p.MustEval(`() => document.querySelector(".pager a")?.href ?? ""`).Str()
	}
	for name, times := range seen {
		if times != 1 || len(seen) != rows {
			t.Fatalf("the pages show %d of %d rows, and %s %d times", len(seen), rows, name, times)
		}
	}

	p.open(address + "?name=never-existed")
	p.await("#unlisted-title", "does not list")
	if shown := p.texts("tbody code"); len(shown) != 1 || shown[0] != "possibly pods/*" {
		t.Errorf("a name that never existed has the rows %q", shown)
	}
}

// changing is a Reader whose one story a test replaces. With none, the daemon cannot answer.
type changing struct {
	lookup.Reader
	story atomic.Pointer[lookup.Story]
}

func (c *changing) Incident(context.Context, string) (lookup.Story, error) {
	if story := c.story.Load(); story != nil {
		return *story, nil
	}
	return lookup.Story{}, errors.New("not connected")
}

func (f *fixture) followAnIncident(t *testing.T, p *tab) {
	reader, ongoing := &changing{}, must.Get(f.reader.Incident(t.Context(), stories.Shop))
	closed := ongoing
	ongoing.State, ongoing.Timeline.Objects = incident.Ongoing, ongoing.Timeline.Objects[:3]
	ongoing.Silenced = &alert.Silenced{By: "dana", Until: time.Now().Add(time.Hour)}
	reader.story.Store(&ongoing)
	address := serve(t, pages(reader, openGate()))
	p.open(address + "/incidents/" + stories.Shop)
	p.await(".lead", "on-call, silenced")
	p.MustElement("[name=q]").MustInput("half a wo")

	reader.story.Store(nil)
	p.await("#stale:not([hidden])", "out of date")

	mark := incident.Mark{By: "carol@example.com", Claimed: "root", Time: time.Now(), Note: "Restored.\n<b>Script</b> fixed."}
	closed.State, closed.Closed = incident.Closed, &mark
	closed.Silenced = &alert.Silenced{By: "dana", Until: time.Now().Add(time.Hour), Removed: true}
	closed.Timeline.Actions = []actions.Entry{{Action: actions.Close, Mark: mark}}
	closed.Timeline.Alerts = []alert.Alert{{Rule: "stuck-in-deletion", StartsAt: closed.StartsAt, FiredAt: closed.StartsAt.Add(10 * time.Minute)}}
	reader.story.Store(&closed)
	p.await(".lead", "closed by carol@example.com, was silenced")
	p.await("[role=status]", "1 to 25 of 68")
	p.await("dl", "has since been removed")
	p.await(".entries .alert time", closed.StartsAt.Add(10*time.Minute).UTC().Format(time.TimeOnly))
	if note := p.texts(".entries .action p"); len(note) != 1 || !strings.HasSuffix(note[0], "closed it: Restored.\n<b>Script</b> fixed.") {
		t.Errorf("the note reads %q", note)
	}
	if p.value("[name=q]") != "half a wo" || p.count("[name=q]:focus, #stale[hidden], footer[data-refresh='0']") != 3 {
		t.Error("the page has lost what was being typed, or goes on as if the incident could change")
	}
	p.onlyAsked(address)
}

func (f *fixture) saveFromThePage(t *testing.T, p *tab) {
	folder := t.TempDir()
	p.open(f.open + "/incidents/" + stories.Shop)
	save := func(link, wantName string) string {
		wait := p.Browser().Timeout(time.Minute).WaitDownload(folder)
		p.MustElementR(".save a", link).MustClick()
		file := wait()
		if file == nil || file.SuggestedFilename != wantName {
			t.Fatalf("%s gives %+v", link, file)
		}
		must.OK(t, os.Rename(filepath.Join(folder, file.GUID), filepath.Join(folder, wantName)))
		return filepath.Join(folder, wantName)
	}
	if draft := must.Get(os.ReadFile(save("post-mortem", "post-mortem-"+stories.Shop+".md"))); !strings.Contains(string(draft), "## Why it happened") {
		t.Errorf("the post-mortem is %.300s", draft)
	}
	p.open("file://" + save("HTML", "incident-"+stories.Shop+".html"))
	p.await("[role=status]", "1 to 25 of 68")
}
