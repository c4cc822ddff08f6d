package config

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/kubewitness/kubewitness/rules/wording"
)

// NamedToken is a credential for the admin port. Its name is what the action log records as "who".
type NamedToken struct {
	Secret `yaml:",inline"`
	Access Access `yaml:"access"`
}

// Access says what a token allows.
type Access string

const (
	// MetricsAccess allows the metrics that name people, and nothing else.
	MetricsAccess Access = "metrics"
	// ReadAccess also allows questions, and no change of any kind.
	ReadAccess Access = "read"
	// ChangeAccess also allows silences and actions on incidents.
	ChangeAccess Access = "change"
)

var accessOrder = []Access{MetricsAccess, ReadAccess, ChangeAccess}

// Allows reports whether a allows all that needed does.
func (a Access) Allows(needed Access) bool {
	return slices.Index(accessOrder, a) >= slices.Index(accessOrder, needed)
}

// These names stand for callers that have no named token, so no token may take them.
const (
	// AdminTokenName is the name of admin.token.
	AdminTokenName = wording.SharedToken
	// AnonymousName is the name of whoever calls a loopback port that has no token at all.
	AnonymousName = wording.NoToken
	// DaemonName is the name under which the daemon logs what nobody asked for.
	DaemonName = "kubewitness"
)

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9@._+-]{0,127}$`)

// AllTokens gives the named tokens together with admin.token, which allows changes.
func (a *Admin) AllTokens() map[string]NamedToken {
	all := map[string]NamedToken{}
	maps.Copy(all, a.Tokens)
	if a.Token.IsSet() {
		all[AdminTokenName] = NamedToken{a.Token, ChangeAccess}
	}
	return all
}

// checkTokens also makes the tokens' files relative to the config file.
func (c *Config) checkTokens() error {
	tokens := c.Admin.Tokens
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(tokens)) {
		token, path := tokens[name], "admin.tokens."+name
		switch {
		case !tokenName.MatchString(name):
			errs = append(errs, c.doc.Errorf(path, "a token's name is up to 128 letters, digits and @._+-, and starts with a letter or digit"))
		case name == AdminTokenName || name == AnonymousName || name == DaemonName:
			errs = append(errs, c.doc.Errorf(path, "this name has a meaning of its own in the action log; choose another"))
		case !token.IsSet():
			errs = append(errs, c.doc.Errorf(path, "give the file or the env variable that holds the token"))
		case !slices.Contains(accessOrder, token.Access):
			errs = append(errs, c.doc.Errorf(path, "want access: read, access: change or access: metrics"))
		default:
			errs = append(errs, c.checkSecret(path, &token.Secret))
			tokens[name] = token
		}
	}
	return errors.Join(errs...)
}
