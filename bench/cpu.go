package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/audit"
)

// bytesInATurn is how much a turn posts. That takes the daemon about half a CPU-second, which the kernel counts in hundredths.
const bytesInATurn = 90_000_000

// setup is one daemon under one kind of load, with what each of its turns measured.
type setup struct {
	name   string
	corpus *corpus
	args   []string

	server               *server
	rates, codec, ratios []float64
}

// cpu measures each kind of load against the codec.
func (b *bench) cpu() error {
	ordinary, err := loadOrdinary()
	if err != nil {
		return err
	}
	setups := []*setup{{name: "mix", corpus: b.mix}, {name: "deletions", corpus: b.deletion}, {name: "ordinary", corpus: ordinary}}
	if *ownLogs != "" {
		own, err := loadLogs(*ownLogs)
		if err != nil {
			return err
		}
		setups = append(setups, &setup{name: "logs", corpus: own})
	}
	setups = slices.DeleteFunc(setups, func(s *setup) bool { return !isChosen(s.name) })
	for _, s := range setups {
		s.args = []string{"--insecure"}
	}
	return b.takeTurns(setups...)
}

// cpuVariants measures what TLS costs, and what rules cost that the traffic does not touch.
func (b *bench) cpuVariants() error {
	config, err := b.manyRules()
	if err != nil {
		return err
	}
	return b.takeTurns(
		&setup{name: "mix over TLS", corpus: b.mix},
		&setup{name: "mix with 100 more rules", corpus: b.mix, args: []string{"--insecure", "--config", config}},
	)
}

// takeTurns reports events per CPU-second. The set-ups take turns, with the codec just before and
// after each, so that a change in the machine's speed touches both sides of a ratio alike.
func (b *bench) takeTurns(setups ...*setup) (err error) {
	for _, s := range setups {
		if s.server, err = b.serve(s.name, s.args...); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.server.stop()) }()
		// The first turn does not count, because it fills the daemon's tables.
		if _, err := s.daemonRate(); err != nil {
			return err
		}
	}
	for range *rounds {
		for _, s := range setups {
			before, beforeErr := codecRate(s.corpus)
			rate, err := s.daemonRate()
			after, afterErr := codecRate(s.corpus)
			if err := errors.Join(beforeErr, err, afterErr); err != nil {
				return err
			}
			codec := (before + after) / 2
			s.rates, s.codec, s.ratios = append(s.rates, rate), append(s.codec, codec), append(s.ratios, rate/codec)
		}
	}
	for _, s := range setups {
		report(s.name, "%.1f times the codec (%.1f to %.1f): %.0f events per CPU-second against %.0f",
			quantile(s.ratios, 0.5), quantile(s.ratios, 0), quantile(s.ratios, 1), quantile(s.rates, 0.5), quantile(s.codec, 0.5))
		if err := s.saveProfiles(); err != nil {
			return err
		}
	}
	return nil
}

// manyRules writes a config with a hundred rules on resources that the traffic does not touch.
func (b *bench) manyRules() (string, error) {
	var rules strings.Builder
	rules.WriteString("rules:\n")
	for i := range 50 {
		fmt.Fprintf(&rules, "- {name: write-%d, match: {resources: kind%[1]ds.example.com}, when: request.spec.size > 3, summary: x}\n", i)
		fmt.Fprintf(&rules, "- {name: delete-%d, source: deletions, match: {resources: kind%[1]ds.example.com}, summary: x}\n", i)
	}
	config := filepath.Join(b.dir, "config.yaml")
	return config, errors.Join(
		os.WriteFile(filepath.Join(b.dir, "rules.yaml"), []byte(rules.String()), 0o600),
		os.WriteFile(config, []byte("rules: {files: [rules.yaml]}"), 0o600),
	)
}

func ownCPU() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}

// codecRate decodes the corpus as a backend built on k8s.io/apiserver does.
func codecRate(c *corpus) (float64, error) {
	decoder := audit.Codecs.UniversalDecoder(auditv1.SchemeGroupVersion)
	runtime.GC()
	before, err := ownCPU()
	for i := 0; i < len(c.batches) && err == nil; i++ {
		_, _, err = decoder.Decode(c.batches[i].body, nil, &auditv1.EventList{})
	}
	after, timeErr := ownCPU()
	return float64(c.events) / (after - before).Seconds(), errors.Join(err, timeErr)
}

// daemonRate is one turn: a fixed amount of work, so that a busy machine measures the same thing.
func (s *setup) daemonRate() (float64, error) {
	before, err := s.server.settle()
	if err != nil {
		return 0, err
	}
	passes := max(bytesInATurn/s.corpus.bytes, 1)
	for range passes {
		if err := s.postCorpus(); err != nil {
			return 0, err
		}
	}
	after, err := s.server.settle()
	return float64(passes*s.corpus.events) / (after - before).Seconds(), err
}

// postCorpus posts the whole corpus once, two batches at a time.
func (s *setup) postCorpus() error {
	var senders errgroup.Group
	senders.SetLimit(2)
	for range s.corpus.batches {
		body := s.corpus.take().body
		senders.Go(func() error { return s.server.post(body) })
	}
	return senders.Wait()
}

// saveProfiles posts on for as long as a profile takes, if -profile asks for them.
func (s *setup) saveProfiles() error {
	if *profile == "" {
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- s.server.saveProfile(s.name, "profile?seconds=10") }()
	for len(done) == 0 {
		if err := s.postCorpus(); err != nil {
			return err
		}
	}
	_, err := s.server.settle()
	return errors.Join(err, <-done, s.server.saveProfile(s.name+"-heap", "heap"))
}
