package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/kubewitness/kubewitness/api/access"
)

// The cookie holds the secret of a session. Package access says what that allows, and when it ends.
const (
	cookieName   = "kubewitness-sign-in"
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
	token := tokenInHeader(r)
	_, refusal := s.Gate.IdentifyReader(token)
	if errors.Is(refusal, access.ErrClosed) {
		s.turnAway(w, r, refusal)
		return f, false
	}
	for _, secret := range secrets(r) {
		name, err := s.Gate.SignedIn(r.Context(), secret)
		if err != nil && refusal != nil {
			unavailable(w, f, err)
			return f, false
		}
		f.SignedIn = f.SignedIn || name != ""
	}
	if refusal == nil || f.SignedIn {
		return f, true
	}
	// Someone who has not yet tried to sign in has not been refused.
	if token != "" || len(secrets(r)) > 0 {
		s.Gate.Refused(r, refusal)
	}
	refuse(w, newSignInPage(f, strings.TrimPrefix(r.URL.RequestURI(), "/")))
	return f, false
}

// secrets gives the values of our cookie. A browser sends several if daemons share a host name below different paths.
func secrets(r *http.Request) (values []string) {
	const most = 4
	cookies := r.CookiesNamed(cookieName)
	for _, cookie := range cookies[:min(len(cookies), most)] {
		values = append(values, cookie.Value)
	}
	return values
}

func unavailable(w http.ResponseWriter, f frame, err error) {
	f.Bare = true
	respond(w, http.StatusServiceUnavailable, message(f, "Try again in a moment", err.Error()))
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
	return access.Bearer(r)
}

func (s *server) signIn(w http.ResponseWriter, r *http.Request) {
	f := newFrame(r)
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	secret, err := s.Gate.SignIn(r, r.PostFormValue("token"))
	next := r.PostFormValue("next")
	switch {
	case errors.Is(err, access.ErrNoToken):
		f.Problem = "That is not one of this daemon's tokens for reading."
		refuse(w, newSignInPage(f, next))
	case errors.Is(err, access.ErrClosed):
		redirect(w, next) // That page says why.
	case err != nil:
		unavailable(w, f, err)
	default:
		setCookie(w, r, secret, int(access.SessionLasts.Seconds()))
		redirect(w, next)
	}
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) {
	for _, secret := range secrets(r) {
		if err := s.Gate.SignOut(r, secret); err != nil {
			unavailable(w, newFrame(r), err)
			return
		}
	}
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
