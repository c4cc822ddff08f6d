package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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

func (s *server) timeGet(measure, path, want string) error {
	return s.timeAnswer(measure, want, func() ([]byte, error) { return s.get(path) })
}

// timeAnswer reports how long an answer takes. It must hold the wanted text, so that an empty one cannot pass.
// The CPU time is all that the daemon used meanwhile, which includes reading its checkpoints.
func (s *server) timeAnswer(measure, want string, ask func() ([]byte, error)) error {
	profiled := make(chan error, 1)
	go func() { profiled <- s.saveProfile(notInFileName.ReplaceAllString(measure, "-"), "profile?seconds=3") }()

	cpuBefore, beforeErr := s.cpu()
	began := time.Now()
	answer, err := ask()
	took := time.Since(began)
	cpuAfter, afterErr := s.cpu()
	if err := errors.Join(beforeErr, err, afterErr, <-profiled); err != nil {
		return fmt.Errorf("%s: %w", measure, err)
	}
	if !bytes.Contains(answer, []byte(want)) {
		return fmt.Errorf("%s: the answer lacks %q", measure, want)
	}
	report(measure, "%.2f s, and %.2f s of CPU", took.Seconds(), (cpuAfter - cpuBefore).Seconds())
	return nil
}

var notInFileName = regexp.MustCompile(`\W+`)
