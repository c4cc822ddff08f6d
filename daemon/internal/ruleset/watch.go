package ruleset

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/yamlfile"
)

// Reload asks Watch to load the rules now.
func (a *Active) Reload() {
	select {
	case a.reload <- struct{}{}:
	default:
	}
}

// Watch reloads the rules when asked, and when their files have changed and then stood still for
// a second, so that a half-written file is not taken. It reads the files themselves, which sees
// through a ConfigMap's swapped links.
//
// report is told of each reload that changed the rules, failed in a new way, or was asked for. It must not block.
func (a *Active) Watch(ctx context.Context, report func(Reload)) {
	var failure string
	loaded := a.firstDigest
	polls := time.NewTicker(time.Second)
	defer polls.Stop()
	for previous, n := loaded, 1; ; n++ {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-a.reload:
			asked = true
		case <-polls.C:
		}
		now := a.digest()
		// A failed config may name files that the rules in use do not, so it is tried again.
		if asked || now == previous && (now != loaded || failure != "" && n%5 == 0) {
			err := a.reloadFiles(asked, report)
			if err != nil && (asked || err.Error() != failure) {
				a.log.Error("keeping the rules in use, since the new ones do not load", "error", err)
				report(Reload{Asked: asked, Err: err})
			}
			loaded, failure = now, ""
			if err != nil {
				a.metrics.ReloadSuccess.Set(0)
				failure = err.Error()
			}
		}
		previous = now
	}
}

func (a *Active) reloadFiles(asked bool, report func(Reload)) error {
	// A pipe, as in --config <(...), would now read as an empty config.
	if info, err := os.Stat(a.path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file, and cannot be read twice", a.path)
	}
	cfg, err := config.Load(a.path)
	if err != nil {
		return err
	}
	loaded, err := load(cfg)
	if err != nil {
		return err
	}
	changed := loaded.version != a.Current().version
	a.use(loaded)
	if changed || asked {
		a.log.Info("reloaded the rules", "rules", len(loaded.Names()), "changed", changed)
		report(Reload{Asked: asked, Changed: changed})
	}
	return nil
}

// digest sums the names and contents of the files. One that cannot be read sums as its error.
func (a *Active) digest() (sum [sha256.Size]byte) {
	if a.path == "" {
		return sum
	}
	h := sha256.New()
	add := func(path string) { fmt.Fprintln(h, path, copyFile(h, path)) }
	add(a.path)
	for _, path := range a.Current().Files() {
		add(path)
		files, _ := yamlfile.InFolder(path) // it may be a file
		for _, file := range files {
			add(file)
		}
	}
	return [sha256.Size]byte(h.Sum(nil))
}

func copyFile(w io.Writer, path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, io.LimitReader(f, yamlfile.MaxSize))
	return err
}
