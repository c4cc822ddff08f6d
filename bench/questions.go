package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// This file has what the alerts and history parts share. Each builds a data directory, and then
// times questions about it.

var keep = flag.String("keep", "", "keep the data of the alerts and history parts in this `folder`, and use it again if it is there; it is good for an hour")

// prepare builds the named data directory, unless -keep has it. It gives a bench that serves from there.
func (b *bench) prepare(name string, build func(*bench) error) (*bench, error) {
	if *keep == "" {
		return b, build(b)
	}
	kept := *b
	var err error
	if kept.dir, err = filepath.Abs(*keep); err != nil {
		return nil, err
	}
	_, err = os.Stat(filepath.Join(kept.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		err = build(&kept)
	}
	return &kept, err
}

// afterRestart starts the daemon on the named data directory, uses it as soon as it is ready, and stops it.
func (b *bench) afterRestart(name string, use func(*server) error) error {
	s, err := b.serve(name, "--insecure")
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.stop())
}

// awaitRest waits until all that was posted has been stored and indexed. Real alerts and history
// build up over days, so they are indexed too.
func (s *server) awaitRest() error {
	if err := s.awaitEmptyJournal(); err != nil {
		return err
	}
	_, err := s.settle()
	return err
}

// question is a page or a route if it begins with a slash, and otherwise a command. Its answer must hold
// the wanted text, so that an empty one cannot pass.
type question struct{ line, want string }

// timeQuestions asks each question once after a restart, for as many restarts as there are rounds, and reports
// the medians. In a line, STORM stands for an incident's ID.
func (b *bench) timeQuestions(name, storm string, questions ...question) error {
	took := make([][]time.Duration, len(questions))
	for range *rounds {
		err := b.afterRestart(name, func(s *server) error {
			_, err := s.settle()
			for i, q := range questions {
				q.line = strings.ReplaceAll(q.line, "STORM", storm)
				d, failure := b.ask(s, q)
				took[i], err = append(took[i], d), errors.Join(err, failure)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	for i, q := range questions {
		report(name+": "+q.line, "%.2f s", quantile(took[i], 0.5).Seconds())
	}
	return nil
}

func (b *bench) ask(s *server, q question) (took time.Duration, err error) {
	profiled := make(chan error, 1)
	go func() { profiled <- s.saveProfile(notInFileName.ReplaceAllString(q.line, "-"), "profile?seconds=3") }()

	var answer []byte
	began := time.Now()
	if strings.HasPrefix(q.line, "/") {
		answer, err = s.get(q.line)
	} else {
		answer, err = exec.Command(b.binary, append(strings.Fields(q.line), "--server", s.admin)...).CombinedOutput()
	}
	took = time.Since(began)
	// What the answer says is the test, since restore fails if it has nothing to print.
	if !bytes.Contains(answer, []byte(q.want)) {
		return took, errors.Join(fmt.Errorf("%s: the answer lacks %q: %.300s", q.line, q.want, answer), err, <-profiled)
	}
	return took, <-profiled
}

var notInFileName = regexp.MustCompile(`\W+`)
