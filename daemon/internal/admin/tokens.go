package admin

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/guard"
)

// Tokens are the admin port's credentials by name. Each is read afresh whenever it is needed, so
// that it can be rotated without a restart.
type Tokens map[string]config.NamedToken

// caller is whoever has sent a request, as their credential tells.
type caller struct {
	name   string
	access config.Access
}

// errNoToken means that a request bears none of the tokens.
var errNoToken = errors.New("the admin token is missing or wrong")

// Check makes sure that every token can be read, and that no two are the same. The action log
// could not tell such callers apart.
func (t Tokens) Check() error {
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		value, err := t[name].Read()
		if err != nil {
			return fmt.Errorf("%s: %w", configKey(name), err)
		}
		if other, taken := owners[value]; taken {
			return fmt.Errorf("%s and %s hold the same token; give each its own", configKey(other), configKey(name))
		}
		owners[value] = name
	}
	return nil
}

func configKey(name string) string {
	if name == config.AdminTokenName {
		return "admin.token"
	}
	return "admin.tokens." + name
}

// Values gives the tokens that can be read now. It fails only if there are tokens and none can be.
func (t Tokens) Values() ([]string, error) {
	var values []string
	var unreadable error
	for _, name := range slices.Sorted(maps.Keys(t)) {
		value, err := t[name].Read()
		if err != nil {
			unreadable = err
			continue
		}
		values = append(values, value)
	}
	if len(values) == 0 {
		return nil, unreadable
	}
	return values, nil
}

// identify finds the token that a request bears. One token that cannot be read locks out nobody
// else. If a rotation has made two tokens the same, the one that allows less counts.
func (t Tokens) identify(r *http.Request) (caller, error) {
	var found caller
	failure := errNoToken
	for _, name := range slices.Sorted(maps.Keys(t)) {
		matches, err := guard.HasToken(r, t[name].Secret)
		if err != nil {
			failure = err
		}
		if matches && found.access != config.ReadAccess {
			found = caller{name, t[name].Access}
		}
	}
	if found.name == "" {
		return caller{}, failure
	}
	return found, nil
}
