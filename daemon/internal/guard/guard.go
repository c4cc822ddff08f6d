// Package guard holds the checks that the webhook and the admin port share.
package guard

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/kubewitness/kubewitness/api/access"

	"github.com/kubewitness/kubewitness/config"
)

// FromWebPage reports whether a page made a browser send the request. Our own pages call no
// other route, so they get no exception. An address that the user typed is not from a page.
func FromWebPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return len(r.Header.Values("Origin")) > 0 || site != "" && site != "none"
}

// HasToken reports whether the request bears the secret, which is read afresh so that it can be rotated.
func HasToken(r *http.Request, secret config.Secret) (bool, error) {
	return IsToken(access.Bearer(r), secret)
}

// IsToken reports whether given is the secret. It takes the same time wherever they differ.
func IsToken(given string, secret config.Secret) (bool, error) {
	if !secret.IsSet() || strings.TrimSpace(given) == "" {
		return false, nil
	}
	want, err := secret.Read()
	if err != nil {
		return false, err
	}
	a, b := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(want))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1, nil
}
