package kube

import (
	"maps"
	"slices"
	"strings"
)

// Principal is who is behind a request. Two requests are the same party's if their principals are equal.
// The client, which is the user agent and the address, is no part of it.
type Principal struct {
	// User is the authenticated user, less any session name that an SDK made up.
	User         string
	Impersonated string
	// Person is who used a shared account, such as a cloud role. It is empty if the authenticator does not say.
	Person string
}

// personKeys are the keys of user.extra that can name the person behind a shared account, best first.
// EKS gives sessionName for an assumed role. Other authenticators give the rest.
var personKeys = []string{"email", "upn", "username", sessionKey}

const (
	sessionKey  = "sessionname"
	assumedRole = ":assumed-role/"
)

// PrincipalOf gives the principal of a request, from its user, the user that it impersonated and user.extra.
func PrincipalOf(user, impersonated string, extra map[string]string) Principal {
	p := Principal{User: user, Impersonated: impersonated}
	if IsServiceAccount(user) {
		return p
	}
	if i := strings.LastIndexByte(user, '/'); strings.Contains(user, assumedRole) && isInventedSession(user[i+1:]) {
		p.User = user[:i]
	}
	if len(extra) == 0 {
		return p
	}
	keys := slices.Sorted(maps.Keys(extra))
	for _, wanted := range personKeys {
		for _, key := range keys {
			switch name := extra[key]; {
			case !strings.EqualFold(key[strings.LastIndexByte(key, '/')+1:], wanted), name == "", name == user:
			case wanted == sessionKey && isInventedSession(name):
				// A cluster may build its user names from the session's, as in "admin:{{SessionName}}".
				if role, isBuilt := strings.CutSuffix(p.User, name); isBuilt {
					p.User = strings.TrimRight(role, ":/-")
				}
			default:
				p.Person = name
				return p
			}
		}
	}
	return p
}

// isInventedSession reports whether a session's name says nothing of who opened it. An SDK that is given
// no name ends one with the time, as in "aws-go-sdk-1796126400000000000" or "botocore-session-1796126400".
func isInventedSession(name string) bool {
	const secondsSince1970 = len("1796126400")
	stem := strings.TrimRight(name, digits)
	return len(name)-len(stem) >= secondsSince1970 && (stem == "" || strings.HasSuffix(stem, "-")) || name == "EKSGetTokenAuth"
}

// Key is the principal as one string. For most, it is the user's name.
func (p Principal) Key() string {
	key := p.User
	if p.Person != "" && !strings.HasSuffix(p.User, "/"+p.Person) {
		key = p.Person + " (as " + key + ")"
	}
	if p.Impersonated != "" {
		key += " (as " + p.Impersonated + ")"
	}
	return key
}

// Name is the principal in a sentence. The person comes first, as in "ann (as Admin)".
func (p Principal) Name() string {
	if _, role, isRole := strings.Cut(p.User, assumedRole); isRole && p.Person != "" {
		p.User = strings.TrimSuffix(role, "/"+p.Person)
	}
	return p.Key()
}
