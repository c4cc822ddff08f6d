// Package ruletest runs rule tests: events in, alerts expected.
package ruletest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/yamlfile"
	"github.com/kubewitness/kubewitness/rules"
)

// File is a file of tests. Its paths are relative to it.
type File struct {
	Config string   `yaml:"config"`
	Files  []string `yaml:"files"`
	Packs  []string `yaml:"packs"`
	Tests  []Test   `yaml:"tests"`
}

// Test is events and the alerts that they must raise, no more and no fewer.
type Test struct {
	Name string `yaml:"name"`
	// Rules limits the alerts that are judged.
	Rules  []string `yaml:"rules"`
	Log    string   `yaml:"log"`
	Events []Event  `yaml:"events"`
	// Wait runs the clock on after the last event.
	Wait   time.Duration `yaml:"wait"`
	Alerts []Want        `yaml:"alerts"`
}

// Result is a test and what was wrong with its alerts, if anything.
type Result struct {
	Test   Test
	Faults []string
}

// Run runs the tests of a file. configFile stands in if the file names none.
func Run(ctx context.Context, path, configFile string) ([]Result, error) {
	docs, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, doc := range docs {
		var file File
		if err := doc.Decode(&file); err != nil {
			return nil, err
		}
		set, err := file.load(filepath.Dir(path), configFile)
		if err != nil {
			return nil, err
		}
		for i, test := range file.Tests {
			at := fmt.Sprintf("tests[%d]", i)
			if err := test.check(doc, at, set.Names()); err != nil {
				return nil, err
			}
			faults, err := test.run(ctx, set, filepath.Dir(path))
			if err != nil {
				return nil, doc.Errorf(at, "%v", err)
			}
			results = append(results, Result{test, faults})
		}
	}
	if len(results) == 0 {
		return nil, fmt.Errorf("%s: holds no tests", path)
	}
	return results, nil
}

func beside(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (f *File) load(dir, configFile string) (*rules.Set, error) {
	if f.Config != "" {
		configFile = beside(dir, f.Config)
	}
	cfg, err := config.Load(configFile)
	if err != nil {
		return nil, err
	}
	cfg.Rules.Packs = append(cfg.Rules.Packs, f.Packs...)
	for i := range f.Files {
		f.Files[i] = beside(dir, f.Files[i])
	}
	return cfg.LoadRules(f.Files...)
}

// check refuses a test that could not fail.
func (t *Test) check(doc *yamlfile.Doc, at string, loaded []string) error {
	var errs []error
	known := func(path, rule string) {
		if !slices.Contains(loaded, rule) {
			errs = append(errs, doc.Errorf(path, "no rule %q is loaded; %s", rule, text.Choices(rule, loaded)))
		}
	}
	for i, rule := range t.Rules {
		known(fmt.Sprintf("%s.rules[%d]", at, i), rule)
	}
	for i, want := range t.Alerts {
		known(fmt.Sprintf("%s.alerts[%d].rule", at, i), want.Rule)
	}
	if (t.Log == "") == (len(t.Events) == 0) {
		errs = append(errs, doc.Errorf(at, "give either events or a log"))
	}
	for i, e := range t.Events {
		if e.Verb == "" {
			errs = append(errs, doc.Errorf(fmt.Sprintf("%s.events[%d].verb", at, i), "missing"))
		}
		if e.Repeat < 0 || e.Repeat > maxRepeat {
			errs = append(errs, doc.Errorf(fmt.Sprintf("%s.events[%d].repeat", at, i), "want from 1 to %d", maxRepeat))
		}
	}
	return errors.Join(errs...)
}

func (t *Test) run(ctx context.Context, set *rules.Set, dir string) ([]string, error) {
	source := "-"
	if t.Log != "" {
		source = beside(dir, t.Log)
	}
	lines, err := Lines(start, t.Events...)
	if err != nil {
		return nil, err
	}
	replay, err := set.NewReplay(rules.ReplayOptions{Cluster: config.DefaultCluster, Explain: true})
	if err != nil {
		return nil, err
	}
	stats, err := files.Read(ctx, []string{source}, files.Options{Stdin: bytes.NewReader(lines)}, set.Wants, replay.Match, replay.Add)
	if err != nil {
		return nil, err
	}
	result := replay.Finish(stats.Latest.Add(t.Wait))
	judged := func(rule string) bool { return len(t.Rules) == 0 || slices.Contains(t.Rules, rule) }
	faults := compare(t.Alerts, result.Alerts, judged, func(rule string) string {
		all := replay.Explain()
		return strings.Join(all[slices.IndexFunc(all, func(x rules.Explanation) bool { return x.Rule == rule })].Why, "; ")
	})
	for _, rule := range slices.Sorted(maps.Keys(result.Failures)) {
		if judged(rule) {
			faults = append(faults, fmt.Sprintf("%s failed on an event: %v", rule, result.Failures[rule].First))
		}
	}
	if stats.Skipped > 0 {
		faults = append(faults, "an event could not be read: "+stats.FirstSkip)
	}
	return faults, nil
}
