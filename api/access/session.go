package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/kubewitness/kubewitness/config"
)

// A session lets a browser read the pages, and never use the API. The browser holds a random secret. The daemon
// stores only digests, which give away neither that secret nor the token. A session ends when its record is
// removed or has aged out, and when its token changes or is taken away.

// SessionLasts is how long a sign-in lasts.
const SessionLasts = 7 * 24 * time.Hour

// Sessions keeps a record for each session, where all replicas see it, and drops it after SessionLasts.
type Sessions interface {
	Put(ctx context.Context, key string, record []byte) error
	// Get gives nil if there is no such record.
	Get(ctx context.Context, key string) ([]byte, error)
	Remove(ctx context.Context, key string) error
}

const sessionFormat = 1

type session struct {
	Format int `json:"format"`
	// Name is that of the token, and Proof a digest of the value that it had.
	Name  string `json:"name"`
	Proof []byte `json:"proof"`
}

func keyOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// proof is nil if the name has no token now that may read.
func (g *Gate) proof(secret, name string) []byte {
	token := g.config().AllTokens()[name]
	value, err := token.Read()
	if err != nil || !token.Access.Allows(config.ReadAccess) {
		return nil
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(value))
	return mac.Sum(nil)
}

// IdentifyReader is Identify for the pages. A token that is only for metrics counts as none.
func (g *Gate) IdentifyReader(token string) (Caller, error) {
	who, err := g.Identify(token)
	if err == nil && !who.Access.Allows(config.ReadAccess) {
		return Caller{}, ErrNoToken
	}
	return who, err
}

// SignIn starts a session for the holder of a token, and gives its secret. That is empty where no token is needed.
func (g *Gate) SignIn(r *http.Request, token string) (secret string, err error) {
	who, err := g.IdentifyReader(token)
	if err != nil {
		g.Refused(r, err)
		return "", err
	}
	if who.Name == config.AnonymousName {
		return "", nil
	}
	secret = rand.Text()
	record, err := json.Marshal(session{sessionFormat, who.Name, g.proof(secret, who.Name)})
	if err == nil {
		err = g.sessions.Put(r.Context(), keyOf(secret), record)
	}
	if err != nil {
		return "", fmt.Errorf("the sign-in cannot be stored: %w", err)
	}
	g.log.Info("signed in to the pages", append(origin(r), "name", who.Name)...)
	return secret, nil
}

// SignedIn gives the name of whoever has the session with this secret. It is empty if there is no such session.
func (g *Gate) SignedIn(ctx context.Context, secret string) (name string, err error) {
	s, err := g.load(ctx, secret)
	if proof := g.proof(secret, s.Name); proof == nil || !hmac.Equal(proof, s.Proof) {
		return "", err
	}
	return s.Name, nil
}

// SignOut ends a session, if there is one.
func (g *Gate) SignOut(r *http.Request, secret string) error {
	s, err := g.load(r.Context(), secret)
	if s.Name == "" {
		return err
	}
	if err := g.sessions.Remove(r.Context(), keyOf(secret)); err != nil {
		return fmt.Errorf("you are still signed in: %w", err)
	}
	g.log.Info("signed out of the pages", append(origin(r), "name", s.Name)...)
	return nil
}

// load gives an empty session for a record that is missing, or that this release cannot read.
func (g *Gate) load(ctx context.Context, secret string) (s session, err error) {
	record, err := g.sessions.Get(ctx, keyOf(secret))
	if err != nil {
		return session{}, fmt.Errorf("the sign-in cannot be checked: %w", err)
	}
	if readable := json.Unmarshal(record, &s) == nil && s.Format == sessionFormat; !readable {
		return session{}, nil
	}
	return s, nil
}
