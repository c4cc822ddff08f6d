package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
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

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, filepath.Join(testenv.Root(), "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			_, err := os.Stat(target)
			content, _ := os.ReadFile(target) // a folder has none
			// An anchor has a hyphen for each space, and leaves out apostrophes.
			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(m[2], "-", `\W+`) + `$`)
			if err != nil || m[2] != "" && !heading.Match(bytes.ReplaceAll(content, []byte("'"), nil)) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), m[0])
			}
		}
	}
}
