package web

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/internal/testenv/stories"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this `folder`")

// startBrowser starts a headless Chromium that makes no request of its own.
func startBrowser(t *testing.T) *rod.Browser {
	l := launcher.New().Bin(testenv.Program(t, "chromium", "chromium-browser", "google-chrome")).Leakless(false).
		NoSandbox(os.Geteuid() == 0). // As root it does not start otherwise.
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("disable-background-networking").Set("disable-sync").Set("hide-scrollbars")
	address, err := l.Launch()
	must.OK(t, err)
	t.Cleanup(func() {
		l.Kill()
		l.Cleanup()
	})
	browser := rod.New().ControlURL(address).NoDefaultDevice()
	must.OK(t, browser.Connect())
	return browser
}

// tab is a page in a browser profile of its own. Whatever fails in it fails the test.
type tab struct {
	*rod.Page
	t *testing.T

	mu       sync.Mutex
	requests []string
}

func newTab(t *testing.T, browser *rod.Browser) *tab {
	page := browser.MustIncognito().MustPage().Context(t.Context()).Timeout(3 * time.Minute).WithPanic(func(err any) {
		t.Helper()
		t.Fatal(err)
	})
	p := &tab{Page: page, t: t}
	p.MustSetViewport(1280, 800, 1, false)
	go p.EachEvent(func(e *proto.NetworkRequestWillBeSent) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.requests = append(p.requests, e.Request.URL)
	})()
	return p
}

func (p *tab) open(address string) { p.MustNavigate(address).MustWaitLoad() }

// await waits until the page has been read to its end, and an element holds some text.
func (p *tab) await(selector, text string) {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		got, err := p.Eval(`s => document.readyState == "complete" ? [...document.querySelectorAll(s)].map(e => e.textContent).join("\n") : ""`, selector)
		if err == nil && !strings.Contains(got.Value.Str(), text) {
			err = fmt.Errorf("%s does not hold %q: %.2000s", selector, text, got.Value.Str())
		}
		return err
	})
}

// enter replaces the text of a field, and presses Enter.
func (p *tab) enter(selector, text string) {
	p.MustElement(selector).MustSelectAllText().MustInput(text)
	p.Keyboard.MustType(input.Enter)
}

// tabTo presses Tab until an element has the focus.
func (p *tab) tabTo(selector string) {
	p.t.Helper()
	for range 40 {
		p.Keyboard.MustType(input.Tab)
		if p.MustEval(`s => document.activeElement.matches(s)`, selector).Bool() {
			return
		}
	}
	p.t.Fatalf("the keyboard does not reach %s", selector)
}

func (p *tab) count(selector string) int {
	return p.MustEval(`s => document.querySelectorAll(s).length`, selector).Int()
}

// onlyAsked fails the test if the browser has asked for anything but what starts with the prefix.
func (p *tab) onlyAsked(prefix string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, address := range p.requests {
		if !strings.HasPrefix(address, prefix) && !strings.HasPrefix(address, "data:") {
			p.t.Errorf("the browser asked for %s", address)
		}
	}
}

// fixture is a browser, and the pages with and without a sign-in.
type fixture struct {
	browser      *rod.Browser
	reader       lookup.Reader
	open, locked string
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// otherSite serves a page of another site. To a browser, localhost and 127.0.0.1 are different sites.
func otherSite(t *testing.T, html string) string {
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>"+html) }))
	return strings.Replace(address, "127.0.0.1", "localhost", 1)
}

// save writes an incident as a file, or the whole list if id is empty. It returns the file's address.
func (f *fixture) save(t *testing.T, id string) string {
	file := must.Get(os.Create(filepath.Join(t.TempDir(), "saved.html")))
	if id == "" {
		must.OK(t, WriteList(t.Context(), file, f.reader, lookup.IncidentQuery{}, time.Now()))
	} else {
		must.OK(t, WriteIncident(file, new(must.Get(f.reader.Incident(t.Context(), id))), time.Now()))
	}
	must.OK(t, file.Close())
	return "file://" + file.Name()
}

func TestInABrowser(t *testing.T) {
	f := &fixture{browser: startBrowser(t), reader: withChanges{stories.Reader(time.Now(), 300)}}
	f.open = serve(t, pages(f.reader, openGate()))
	// The prefix is what a proxy would add.
	f.locked = serve(t, http.StripPrefix("/witness", pages(f.reader, lockedGate(t)))) + "/witness"
	for name, test := range map[string]func(*testing.T, *tab){
		"list, filter, open and search by keyboard":    f.browseByKeyboard,
		"who deleted this":                             f.findWhoDeleted,
		"what changed":                                 f.findWhatChanged,
		"sign in from a link on another site":          f.signInFromALink,
		"another site cannot read or frame":            f.keepOtherSitesOut,
		"markup stays text":                            f.showMarkupAsText,
		"100,000 objects":                              f.searchAHugeIncident,
		"names as kubectl and the timeline write them": f.searchByAnyName,
		"clusters, colours and wrong addresses":        f.chooseAndMistype,
		"paging shows each row once":                   f.pageThroughOneInstant,
		"an open page follows its incident":            f.followAnIncident,
		"saving":                                       f.saveFromThePage,
		"light, dark and a phone":                      f.fitEveryScreen,
	} {
		t.Run(name, func(t *testing.T) { test(t, newTab(t, f.browser)) })
	}
}

func (f *fixture) browseByKeyboard(t *testing.T, p *tab) {
	p.open(f.open)
	p.await("#list-title", "4 incidents")
	if p.count(".chart rect") != 4 || p.count(".chart rect.critical") != 1 {
		t.Errorf("the chart has %d bars, and %d critical ones", p.count(".chart rect"), p.count(".chart rect.critical"))
	}
	p.tabTo("[name=severity]")
	p.Keyboard.MustType(input.ArrowDown)
	p.tabTo(".filters button")
	p.Keyboard.MustType(input.Enter)
	p.await("#list-title", "1 incident (1 critical)")

	p.tabTo(".incidents a")
	p.Keyboard.MustType(input.Enter)
	p.await("h1", "deleted Application shop")
	p.await(".chain li:nth-child(2)", "Argo CD")
	p.await(".entries .depth-3", "40 pods")
	if p.count(".drawing circle.remade") != 1 {
		t.Error("the drawing does not show the Deployment that came back")
	}

	p.tabTo("[name=q]")
	p.MustInsertText("PODS search-")
	p.Keyboard.MustType(input.Enter)
	p.await("[role=status]", "1 to 20 of 20")
	p.onlyAsked(f.open)
}

func (f *fixture) findWhoDeleted(_ *testing.T, p *tab) {
	p.open(f.open)
	p.MustElementR("nav a", "Who deleted").MustClick()
	p.await("h1", "Who deleted this?")
	p.enter("[name=name]", "pod/cart-57c65-07")
	p.await("#found-title", "1 deletion")
	p.await("tbody td:first-child", "alice@example.com")
	p.MustElement("tbody a").MustClick()
	p.await("h1", "deleted Application shop")
}

func (f *fixture) signInFromALink(t *testing.T, p *tab) {
	slack := otherSite(t, `<a href="`+f.locked+`/incidents/`+stories.Shop+`">Open</a>`)
	followLink := func() {
		p.open(slack)
		p.MustElement("a").MustClick()
	}
	followLink()
	p.await("h1", "Sign in")
	p.enter("[name=token]", "wrong")
	p.await("[role=alert]", "not one of")
	p.enter("[name=token]", testToken)
	p.await("h1", "deleted Application shop")
	if cookies := p.MustEval(`() => document.cookie`).Str(); cookies != "" {
		t.Errorf("a script can read %s", cookies)
	}

	followLink()
	p.await("h1", "deleted Application shop")
	p.MustElement("#sign-out").MustClick()
	p.await("h1", "Sign in")
}

func (f *fixture) keepOtherSitesOut(t *testing.T, p *tab) {
	p.open(otherSite(t, `<iframe src="`+f.open+`"></iframe>`))
	if frames := must.Get(proto.PageGetFrameTree{}.Call(p)).FrameTree.ChildFrames; len(frames) != 1 || frames[0].Frame.UnreachableURL == "" {
		t.Error("the browser did not refuse the frame")
	}
	for _, mode := range []string{"cors", "no-cors"} {
		if p.MustEval(`(address, mode) => fetch(address, {mode}).then(() => true, () => false)`, f.open, mode).Bool() {
			t.Errorf("a script got an answer in the mode %s", mode)
		}
	}
}

func (f *fixture) showMarkupAsText(t *testing.T, p *tab) {
	shown, _, _ := strings.Cut(stories.Markup, "\n")
	for address, selector := range map[string]string{
		f.open + "/":                                ".incidents",
		f.open + "/incidents/" + stories.Hostile:    ".responsible .muted", // the user agent
		f.open + "/deletions?resource=clusterroles": "tbody",
		f.open + "/changes?resource=roles":          "tbody",
		f.save(t, stories.Hostile):                  ".objects tbody",
		f.save(t, ""):                               ".incidents",
	} {
		p.open(address)
		p.await(selector, shown)
		if p.count("img") > 0 || p.MustEval(`() => document.title == "ran" || document.body.innerText.includes("\u202e")`).Bool() {
			t.Errorf("%s took text for markup", address)
		}
	}
}

func (f *fixture) searchAHugeIncident(t *testing.T, p *tab) {
	huge := &fixture{reader: stories.Reader(time.Now(), 100_000)}
	served := serve(t, pages(huge.reader, openGate())) + "/incidents/" + stories.Huge
	for _, address := range []string{huge.save(t, stories.Huge), served} {
		p.open(address)
		p.await("[role=status]", "1 to 25 of 100,000")
		if elements := p.count("*"); elements > 2000 {
			t.Errorf("%s has %d elements", address, elements)
		}
		p.MustElementR(".pager a, .pager button", "Next").MustClick()
		p.await("[role=status]", "26 to 50 of 100,000")
		p.enter("[name=q]", "JOB-099999 ci-499")
		p.await("[role=status]", "1 to 1 of 1")
		p.await(".objects tbody", "pods/job-099999")
		if address != served {
			p.onlyAsked(address)
		}
	}
}

func (f *fixture) fitEveryScreen(t *testing.T, p *tab) {
	addresses := map[string]string{
		"list": f.open, "incident": f.open + "/incidents/" + stories.Shop, "stuck": f.open + "/incidents/" + stories.Stuck,
		"deletions": f.open + "/deletions?resource=deployments", "changes": f.open + "/changes", "sign-in": f.locked + "/",
		"hostile": f.open + "/incidents/" + stories.Hostile, "status": f.open + "/status", "not-found": f.open + "/nowhere", "signed-in": f.locked + "/deletions?name=cart",
	}
	for name, address := range addresses {
		p.open(address)
		if name == "signed-in" {
			p.enter("[name=token]", testToken)
			p.await("#sign-out", "Sign out")
		}
		backgrounds := map[string]bool{}
		for _, screen := range []struct {
			name, scheme string
			width        int
		}{{"light", "light", 1280}, {"dark", "dark", 1280}, {"phone", "light", 320}} {
			p.MustSetViewport(screen.width, 800, 1, false)
			must.OK(t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}}.Call(p))
			if width := p.MustEval(`() => document.documentElement.scrollWidth`).Int(); width > screen.width {
				t.Errorf("%s is %d pixels wide on a screen of %d", name, width, screen.width)
			}
			backgrounds[p.MustEval(`() => getComputedStyle(document.body).backgroundColor`).Str()] = true
			if *screenshots != "" {
				p.MustScreenshotFullPage(filepath.Join(*screenshots, name+"-"+screen.name+".png"))
			}
		}
		if len(backgrounds) != 2 {
			t.Errorf("%s has the backgrounds %v, and should have a light and a dark one", name, backgrounds)
		}
		must.OK(t, proto.NetworkClearBrowserCookies{}.Call(p))
	}
}
