package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/config"
)

// A sign-in is a cookie that holds its own expiry, signed with the token that was given. The daemon
// keeps nothing, so any replica accepts it, and changing a token ends every sign-in that used it. The
// cookie is not the token: it opens these pages, and never the API.
const (
	cookieName   = "kubewitness-sign-in"
	signInLasts  = 7 * 24 * time.Hour
	maxFormBytes = 16 << 10
)

// signInPage asks for a token.
type signInPage struct {
	frame
	// Next is the page that was asked for, relative to the top of the site.
	Next string
}

func newSignInPage(f frame, next string) *signInPage {
	f.Template, f.Title, f.Bare = "sign-in", "Sign in", true
	return &signInPage{f, next}
}

// admit reports whether a request may read. If not, it has been answered. The form is shown at the
// address that was asked for, so that a link from Slack still leads to its incident afterwards.
func (s *server) admit(w http.ResponseWriter, r *http.Request) (frame, bool) {
	f := newFrame(r)
	tokens, ok := s.tokens(w, f)
	if !ok {
		return f, false
	}
	f.SignedIn = hasCookie(r, tokens, f.Now)
	if len(tokens) == 0 || f.SignedIn || findToken(tokens, tokenInHeader(r)) != "" {
		return f, true
	}
	refuse(w, newSignInPage(f, strings.TrimPrefix(r.URL.RequestURI(), "/")))
	return f, false
}

// tokens gives the admin tokens. If the pages must stay shut, it answers the request and reports false.
func (s *server) tokens(w http.ResponseWriter, f frame) ([]string, bool) {
	tokens, err := s.Tokens()
	f.Bare = true
	switch {
	case err != nil:
		respond(w, http.StatusServiceUnavailable, message(f, "Try again in a moment", "the daemon cannot read its admin tokens"))
	case len(tokens) == 0 && !s.Loopback:
		respond(w, http.StatusForbidden, message(f, "These pages are closed",
			"off loopback they need a token to sign in with; give the daemon admin.token or $"+config.AdminTokenVariable))
	default:
		return tokens, true
	}
	return nil, false
}

func refuse(w http.ResponseWriter, p *signInPage) {
	// Not Basic: a browser would ask for a password itself, and then send it with every request.
	w.Header().Set("WWW-Authenticate", "Bearer")
	respond(w, http.StatusUnauthorized, p)
}

// tokenInHeader finds the token that an SSO proxy adds: a bearer token, or the password of basic authentication.
func tokenInHeader(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// findToken returns the token that was given, or "" if it is none of ours. It compares digests, so
// that the time it takes tells nothing about a token.
func findToken(tokens []string, given string) string {
	digest := sha256.Sum256([]byte(strings.TrimSpace(given)))
	for _, token := range tokens {
		if want := sha256.Sum256([]byte(token)); hmac.Equal(digest[:], want[:]) {
			return token
		}
	}
	return ""
}

// cookieValue signs an expiry, which is in Unix seconds.
func cookieValue(token string, expiry int64) string {
	expires := strconv.FormatInt(expiry, 10)
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(cookieName + " until " + expires))
	return expires + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func hasCookie(r *http.Request, tokens []string, now time.Time) bool {
	for _, cookie := range r.CookiesNamed(cookieName) {
		expires, _, _ := strings.Cut(cookie.Value, ".")
		expiry, err := strconv.ParseInt(expires, 10, 64)
		signedIt := func(token string) bool {
			return token != "" && hmac.Equal([]byte(cookie.Value), []byte(cookieValue(token, expiry)))
		}
		if err == nil && now.Unix() < expiry && slices.ContainsFunc(tokens, signedIt) {
			return true
		}
	}
	return false
}

func (s *server) signIn(w http.ResponseWriter, r *http.Request) {
	f := newFrame(r)
	tokens, ok := s.tokens(w, f)
	if !ok {
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	token, next := findToken(tokens, r.PostFormValue("token")), r.PostFormValue("next")
	if token == "" {
		f.Problem = "That is not one of this daemon's tokens."
		refuse(w, newSignInPage(f, next))
		return
	}
	setCookie(w, r, cookieValue(token, f.Now.Add(signInLasts).Unix()), int(signInLasts.Seconds()))
	redirect(w, next)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, "", -1)
	redirect(w, "")
}

// setCookie names no path, so the browser takes that of the form, below whatever prefix a proxy adds.
func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, MaxAge: seconds, HttpOnly: true,
		// Strict would hold the cookie back when the link is in Slack.
		SameSite: http.SameSiteLaxMode,
		// The port itself is plain HTTP, so only the browser can tell whether a proxy has added TLS.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

// redirect leads to a page of ours. Whatever the path holds, the leading "./" keeps it on this site.
func redirect(w http.ResponseWriter, path string) {
	w.Header().Set("Location", "./"+path)
	w.WriteHeader(http.StatusSeeOther)
}
