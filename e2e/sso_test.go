package e2e

import (
	"crypto/sha1"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// codeBlock gives a page's first block of code in a language.
func codeBlock(t *testing.T, page, language string) string {
	t.Helper()
	_, rest, found := strings.Cut(read(t, page), "```"+language+"\n")
	if !found {
		t.Fatalf("%s has no block of %s", page, language)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

// The proxy's own password file stands in for an identity provider. All else is as the manual says.
func TestTheManualsSSOProxyOpensThePagesAndNotTheAPI(t *testing.T) {
	const token, password = "a-token-that-only-the-proxy-knows", "a-password"
	program, dir := testenv.Program(t, "oauth2-proxy"), t.TempDir()
	tokenFile := write(t, filepath.Join(dir, "token"), token+"\n")
	d := serve(t, controlplane.FreeAddress(t), strings.ReplaceAll(codeBlock(t, "docs/web.md", "yaml"), "/etc/kubewitness/pages-token", tokenFile))

	provider := httptest.NewServer(http.NotFoundHandler())
	defer provider.Close()
	address, digest := controlplane.FreeAddress(t), sha1.Sum([]byte(password))
	config := strings.NewReplacer("127.0.0.1:9780", d.admin, "0.0.0.0:4180", address, "https://sso.example.com", provider.URL).
		Replace(codeBlock(t, "docs/web.md", "toml"))
	cmd := exec.Command(program, "--config", write(t, filepath.Join(dir, "oauth2-proxy.cfg"), config), "--cookie-secure=false",
		"--htpasswd-file", write(t, filepath.Join(dir, "htpasswd"), "alice:{SHA}"+base64.StdEncoding.EncodeToString(digest[:])+"\n"),
		"--skip-oidc-discovery", "--login-url", provider.URL, "--redeem-url", provider.URL, "--oidc-jwks-url", provider.URL)
	cmd.Env = []string{"OAUTH2_PROXY_BASIC_AUTH_PASSWORD=" + token, "OAUTH2_PROXY_CLIENT_SECRET=unused", "OAUTH2_PROXY_COOKIE_SECRET=" + strings.Repeat("0", 32)}
	proxy := controlplane.Run(t, cmd)
	testenv.Eventually(t, func() error {
		proxy.MustRun(t)
		_, err := get("http://" + address + "/ping")
		return err
	})

	client := &http.Client{Jar: must.Get(cookiejar.New(nil)), Timeout: time.Minute}
	expect := func(what, method, target string, form url.Values, code int, text string) {
		t.Helper()
		request := must.Get(http.NewRequestWithContext(t.Context(), method, "http://"+target, strings.NewReader(form.Encode())))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := client.Do(request)
		must.OK(t, err)
		defer response.Body.Close()
		if body := string(must.Get(io.ReadAll(response.Body))); response.StatusCode != code || !strings.Contains(body, text) || strings.Contains(body, token) {
			t.Errorf("%s gave %s, want %d and %q", what, response.Status, code, text)
		}
	}
	expect("a stranger", http.MethodGet, address+"/", nil, http.StatusForbidden, "Sign in with")
	expect("a sign-in", http.MethodPost, address+"/oauth2/sign_in", url.Values{"username": {"alice"}, "password": {password}}, http.StatusOK, "Connect a cluster")
	expect("the API", http.MethodGet, address+"/api/v1/incidents", nil, http.StatusUnauthorized, "token")
	expect("the daemon without the proxy", http.MethodGet, d.admin+"/", nil, http.StatusUnauthorized, "<h1>Sign in</h1>")
}
