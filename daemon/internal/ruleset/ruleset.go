// Package ruleset holds the rules in use, and loads them again when their files change.
//
// The engine reads no files: it learns its rules from the journal, like everything else. So this
// package also writes the rules to each cluster's journal, ahead of the entries that depend on them.
package ruleset

import (
	"crypto/sha256"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/rules"
)

// Rules is one loading of the config's rules section and its files.
type Rules struct {
	*rules.Set
	Grace time.Duration
	// HeartbeatEvery is the Set's HeartbeatInterval, which every batch needs.
	HeartbeatEvery time.Duration
	// Config is the whole file that the rules came with. The sinks reload their part of it.
	Config  *config.Config
	version string
}

// Active holds the rules that are in use now. It is safe for concurrent use.
type Active struct {
	path        string
	metrics     *health.Metrics
	log         *slog.Logger
	current     atomic.Pointer[Rules]
	announced   sync.Map // cluster -> *announcement
	reload      chan struct{}
	firstDigest [sha256.Size]byte // of the files, at Load
}

// Reload tells what came of loading the rules again.
type Reload struct {
	// Asked is false if the daemon itself saw that the files had changed.
	Asked, Changed bool
	Err            error
}

// Load loads cfg's rules.
func Load(cfg *config.Config, metrics *health.Metrics, log *slog.Logger) (*Active, error) {
	a := &Active{path: cfg.Path(), metrics: metrics, log: log, reload: make(chan struct{}, 1)}
	loaded, err := load(cfg)
	if err == nil {
		a.use(loaded)
		a.firstDigest = a.digest()
	}
	return a, err
}

func load(cfg *config.Config) (*Rules, error) {
	set, err := cfg.LoadRules()
	if err != nil {
		return nil, err
	}
	return &Rules{Set: set, Config: cfg, Grace: cfg.Rules.Grace, HeartbeatEvery: set.HeartbeatInterval(), version: set.Version()}, nil
}

func (a *Active) use(r *Rules) {
	a.current.Store(r)
	a.metrics.ReloadSuccess.Set(1)
	a.metrics.RulesLoaded.Set(float64(len(r.Names())))
}

// Current returns the rules in use.
func (a *Active) Current() *Rules { return a.current.Load() }
