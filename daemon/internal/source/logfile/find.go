package logfile

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

// maxFiles bounds the files of one source, each of which is held open and has a stored offset.
const maxFiles = 2000

// match is a regular file that a pattern names.
type match struct {
	path string
	info fs.FileInfo
}

// withRotations gives a pattern, and patterns for the names that its files get when they are
// rotated. So "audit.log" is enough to find what was rotated while the daemon was down. The extra
// patterns are narrow, because "audit-staging.log" in the same folder is another log.
func withRotations(pattern string) []string {
	extension := filepath.Ext(pattern)
	stem := strings.TrimSuffix(pattern, extension)
	const year, date = "[12][0-9][0-9][0-9]", "-[12][0-9][0-9][0-9][01][0-9][0-3][0-9]*"
	return []string{
		pattern,
		pattern + ".gz",
		stem + "-" + year + "-??-??T*" + extension,         // The apiserver: audit-2026-03-01T12-00-00.000.log
		stem + "-" + year + "-??-??T*" + extension + ".gz", // The same with --audit-log-compress
		pattern + ".[0-9]*",                                // logrotate: audit.log.1 and audit.log.2.gz
		pattern + date,                                     // logrotate with dateext: audit.log-20260301.gz
	}
}

// find lists the files that the patterns name, newest first. It gives those that it could find
// even when it also gives an error.
func find(patterns []string) ([]match, error) {
	found := map[string]match{}
	var errs []error
	for _, pattern := range patterns {
		variants := withRotations(pattern)
		// A folder stands for the files in it, but for hidden ones.
		if info, err := os.Stat(pattern); err == nil && info.IsDir() {
			variants = []string{filepath.Join(pattern, "[^.]*")}
			pattern = filepath.Join(pattern, "*")
		}
		matched := false
		for _, variant := range variants {
			// A bad pattern was refused with the config, and Glob has no other error.
			paths, _ := filepath.Glob(variant)
			for _, path := range paths {
				info, err := os.Stat(path)
				if err == nil && info.Mode().IsRegular() {
					found[path], matched = match{path, info}, true
				} else if errors.Is(err, fs.ErrPermission) {
					errs = append(errs, describe(err))
				}
			}
		}
		if !matched {
			errs = append(errs, whyNoMatch(pattern))
		}
	}

	matches := slices.SortedFunc(maps.Values(found), func(a, b match) int {
		if order := b.info.ModTime().Compare(a.info.ModTime()); order != 0 {
			return order
		}
		return strings.Compare(a.path, b.path)
	})
	if len(matches) > maxFiles {
		errs = append(errs, source.Fail(source.Other, "%d files match, and only the newest %d are read", len(matches), maxFiles))
		matches = matches[:maxFiles]
	}
	return matches, errors.Join(errs...)
}

// whyNoMatch tells a folder that may not be listed, which Glob passes over in silence, from an empty one.
func whyNoMatch(pattern string) error {
	if _, err := os.ReadDir(filepath.Dir(pattern)); errors.Is(err, fs.ErrPermission) {
		return describe(err)
	}
	return source.Fail(source.Missing, "no file matches %s", pattern)
}

func describe(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return source.Fail(source.Denied, "user %d needs permission to read the log and to list its folder: %w", os.Getuid(), err)
	}
	return err
}
