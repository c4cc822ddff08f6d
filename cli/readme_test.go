package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestTheReadmesIncidentIsRealOutput(t *testing.T) {
	t.Setenv("COLUMNS", "120")
	var out bytes.Buffer
	root := rootCommand()
	root.SetOut(&out)
	root.SetArgs([]string{"replay", filepath.Join(testenv.Root(), "testdata", "incidents", "real-argo-application-deleted.jsonl.gz")})
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile(filepath.Join(testenv.Root(), "README.md"))
	// The README shows only the first lines.
	if shown, _, _ := strings.Cut(out.String(), "\n  removed "); err != nil || !bytes.Contains(readme, []byte("```\n"+shown+"\n```")) {
		t.Fatalf("the README should show:\n%s\n%v", shown, err)
	}
}

// leadsSomewhere reports whether path exists, and has the anchor as a heading or as <a id="anchor">.
func leadsSomewhere(path, anchor string) bool {
	if anchor == "" {
		_, err := os.Stat(path)
		return err == nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return false
	}
	// A heading's anchor has a hyphen for each space, and leaves out apostrophes.
	heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(anchor, "-", `\W+`) + `$`)
	return heading.Match(bytes.ReplaceAll(content, []byte("'"), nil)) || bytes.Contains(content, []byte(`<a id="`+anchor+`">`))
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := must.Get(filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md")))
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, filepath.Join(testenv.Root(), "README.md"), filepath.Join(testenv.Root(), "CHANGELOG.md")) {
		for _, m := range link.FindAllStringSubmatch(string(must.Get(os.ReadFile(page))), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if !leadsSomewhere(target, m[2]) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), m[0])
			}
		}
	}
}
