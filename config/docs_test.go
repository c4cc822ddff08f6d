package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// keys calls found with the path and the name of every key under a type.
func keys(t reflect.Type, path string, found func(path, name string)) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		keys(t.Elem(), path, found)
	case reflect.Struct:
		for field := range t.Fields() {
			switch name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
			case option == "inline":
				keys(field.Type, path, found)
			case name != "" && name != "-":
				found(path+name, name)
				keys(field.Type, path+name+".", found)
			}
		}
	}
}

// A key counts as documented if configuration.md, or a page that it links to, has its name as code.
func TestEveryKeyIsDocumented(t *testing.T) {
	read := func(page string) string {
		return string(must.Get(os.ReadFile(filepath.Join(testenv.Root(), "docs", page))))
	}
	manual := read("configuration.md")
	for _, link := range regexp.MustCompile(`\]\(([\w-]+\.md)`).FindAllStringSubmatch(manual, -1) {
		manual += read(link[1])
	}
	documented := map[string]bool{}
	for _, code := range regexp.MustCompile("(?s)```.*?```|`[^`]+`").FindAllString(manual, -1) {
		for _, word := range regexp.MustCompile(`\w+`).FindAllString(code, -1) {
			documented[word] = true
		}
	}
	keys(reflect.TypeFor[Config](), "", func(path, name string) {
		if !documented[name] {
			t.Errorf("the manual lacks the key %s", path)
		}
	})
}

// The examples are only loaded. Running one with a source would look for a cloud's credentials.
func TestTheManualsConfigsLoad(t *testing.T) {
	isSection := map[string]bool{}
	keys(reflect.TypeFor[Config](), "", func(path, name string) {
		if path == name {
			isSection[name] = true
		}
	})
	// A YAML block is a config if its first key is one of the config's sections.
	block := regexp.MustCompile("(?s)```yaml\n( *(\\w+):.*?)```")
	loaded := 0
	for _, page := range must.Get(filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md"))) {
		for _, m := range block.FindAllStringSubmatch(string(must.Get(os.ReadFile(page))), -1) {
			example, firstKey := m[1], m[2]
			if !isSection[firstKey] {
				continue
			}
			path := filepath.Join(t.TempDir(), "config.yaml")
			must.OK(t, os.WriteFile(path, []byte(example), 0o600))
			if _, err := Load(path); err != nil {
				t.Errorf("%s: %v", filepath.Base(page), err)
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("the manual has no example of a config")
	}
}
