// Package access decides who may use the admin port. The API, the web pages and the metrics all ask one Gate.
//
// It goes by where the port listens, not by where a request seems to come from: behind a proxy or a
// sidecar, every request comes from loopback.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/text"
)

// Caller is whoever has sent a request, as their credential tells.
type Caller struct {
	Name   string
	Access config.Access
}

// The reasons for a refusal.
var (
	// ErrClosed means that the port needs a token, and that the daemon has none.
	ErrClosed = errors.New("nobody is let in until the daemon has a token, because its admin port can be reached from " +
		"other machines or has had tokens; set admin.token or $" + config.AdminTokenVariable)
	// ErrForeignHost means that a site may have pointed its own name at 127.0.0.1.
	ErrForeignHost = errors.New("on loopback, the Host header must be localhost or a loopback address")
	// ErrNoToken means that a request bears none of the tokens.
	ErrNoToken = errors.New("the admin token is missing or wrong")
)

// Gate is safe for concurrent use.
type Gate struct {
	// Loopback is true if only this machine can connect.
	Loopback bool

	config   func() *config.Admin
	sessions Sessions
	log      *slog.Logger
	// hadTokens keeps the port from opening to everyone when the last name is taken out of the config.
	hadTokens atomic.Bool
	// refusals limits how many are logged, since anyone can cause one. unlogged counts the rest.
	refusals *rate.Limiter
	unlogged atomic.Int64
}

// NewGate makes a gate that follows the config as it is reloaded. Tokens are read afresh at each use.
func NewGate(admin func() *config.Admin, loopback bool, sessions Sessions, log *slog.Logger) *Gate {
	const perSecond, burst = 1, 20
	g := &Gate{Loopback: loopback, config: admin, sessions: sessions, log: log, refusals: rate.NewLimiter(perSecond, burst)}
	g.hadTokens.Store(len(admin().AllTokens()) > 0)
	return g
}

// Identify says whose a token is. Where the port needs none, everyone is config.AnonymousName.
//
// A token that cannot be read lets nobody in, and locks out nobody else. If a rotation has made two
// tokens the same, the one that allows less counts.
func (g *Gate) Identify(token string) (Caller, error) {
	admin := g.config()
	tokens := admin.AllTokens()
	switch {
	case len(tokens) > 0:
		g.hadTokens.Store(true)
	case g.Loopback && admin.PublicURL == "" && !g.hadTokens.Load():
		return Caller{config.AnonymousName, config.ChangeAccess}, nil
	default:
		return Caller{}, ErrClosed
	}
	if token = strings.TrimSpace(token); token == "" {
		return Caller{}, ErrNoToken
	}
	var found Caller
	given := sha256.Sum256([]byte(token)) // Digests are compared, so that the time taken tells nothing.
	for _, name := range slices.Sorted(maps.Keys(tokens)) {
		value, err := tokens[name].Read()
		want := sha256.Sum256([]byte(value))
		if err == nil && subtle.ConstantTimeCompare(given[:], want[:]) == 1 && (found.Name == "" || found.Access.Allows(tokens[name].Access)) {
			found = Caller{name, tokens[name].Access}
		}
	}
	if found.Name == "" {
		return Caller{}, ErrNoToken
	}
	return found, nil
}

// Bearer gives a request's bearer token, if it has one.
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// Refused logs that a request was turned away.
func (g *Gate) Refused(r *http.Request, reason error) {
	if !g.refusals.Allow() {
		g.unlogged.Add(1)
		return
	}
	attributes := append(origin(r), "method", text.Cut(r.Method, 16), "path", text.Cut(r.URL.Path, 200), "reason", reason.Error())
	if n := g.unlogged.Swap(0); n > 0 {
		attributes = append(attributes, "notLogged", n)
	}
	g.log.Warn("the admin port refused a request", attributes...)
}

// origin gives the attributes of a log line that say where a request came from. Anyone can forge the second.
func origin(r *http.Request) []any {
	if forwarded := r.Header.Get("X-Forwarded-For"); forwarded != "" {
		return []any{"from", r.RemoteAddr, "forwardedFor", text.Cut(forwarded, 200)}
	}
	return []any{"from", r.RemoteAddr}
}

// Check is for a starting daemon. It fails if admin.token cannot be read, or if two tokens are the same, since
// the action log could not tell such callers apart. A named token that cannot be read only locks out its holder.
func Check(admin *config.Admin, log *slog.Logger) error {
	tokens, owners := admin.AllTokens(), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(tokens)) {
		key := "admin.tokens." + name
		if name == config.AdminTokenName {
			key = "admin.token"
		}
		if variable := tokens[name].Env; variable != "" {
			key += " ($" + variable + ")"
		}
		value, err := tokens[name].Read()
		switch {
		case err != nil && name == config.AdminTokenName:
			return fmt.Errorf("%s: %w", key, err)
		case err != nil:
			log.Warn("a token cannot be read, so its holder is locked out", "key", key, "error", err)
		case owners[value] != "":
			return fmt.Errorf("%s and %s hold the same token; give each its own", owners[value], key)
		default:
			owners[value] = key
		}
	}
	return nil
}
