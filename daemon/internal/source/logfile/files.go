package logfile

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"
)

// openFiles are the files that the patterns name, and those that they named a moment ago.
type openFiles []*file

// update opens new files, looks at all for changes, and closes those that are gone and fully read.
// It does what it can even when it gives an error.
func (files *openFiles) update(patterns []string) error {
	matches, err := find(patterns)
	errs := []error{err}
	byPath := map[string]*file{}
	for _, f := range *files {
		byPath[f.path] = f
	}
	named := map[*file]bool{}
	for _, m := range matches {
		f, err := files.open(m, byPath[m.path])
		if err == nil {
			named[f] = true
		} else if !errors.Is(err, fs.ErrNotExist) { // It was rotated just now, and the next poll finds it.
			errs = append(errs, describe(err))
		}
	}

	*files = slices.DeleteFunc(*files, func(f *file) bool {
		if named[f] {
			f.goneSince = time.Time{}
		} else if f.goneSince.IsZero() {
			f.goneSince = time.Now()
		}
		err := f.refresh()
		errs = append(errs, err)
		done := !named[f] && time.Since(f.goneSince) > lingerTime && (f.exhausted || f.fingerprint == "")
		if done || err != nil {
			f.handle.Close()
		}
		return done || err != nil
	})
	return errors.Join(errs...)
}

// open gives the open file for a match. Usually that is the one that had its path before.
func (files *openFiles) open(m match, usual *file) (*file, error) {
	same := func(f *file) bool { return f != nil && os.SameFile(f.info, m.info) }
	if same(usual) {
		return usual, nil
	}
	if i := slices.IndexFunc(*files, same); i >= 0 {
		(*files)[i].path = m.path
		return (*files)[i], nil
	}
	f, err := openFile(m.path)
	if err != nil {
		return nil, err
	}
	*files = append(*files, f)
	return f, nil
}

// unread gives a cursor for each log that may have new lines. Of several files that hold one log
// it takes one, and leaves the others to later passes.
func (files openFiles) unread(stored *position) []*cursor {
	// A compressed copy is still being written, or has nothing new, while the original exists.
	hasOriginal := map[string]bool{}
	for _, f := range files {
		if !f.compressed && f.goneSince.IsZero() {
			hasOriginal[f.fingerprint] = true
		}
	}
	var cursors []*cursor
	taken := map[string]bool{}
	for _, f := range files {
		if f.fingerprint == "" || f.exhausted || taken[f.fingerprint] || f.compressed && hasOriginal[f.fingerprint] && f.goneSince.IsZero() {
			continue
		}
		log := stored.of(f)
		if f.compressed && log.Finished || !f.compressed && f.info.Size() <= log.Offset {
			f.exhausted = true
			continue
		}
		taken[f.fingerprint] = true
		cursors = append(cursors, &cursor{file: f, offset: log.Offset})
	}
	return cursors
}

func (files *openFiles) close() {
	for _, f := range *files {
		f.handle.Close()
	}
}
