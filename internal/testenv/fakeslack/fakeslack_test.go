package fakeslack

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// complaints takes what would have failed a test.
type complaints struct {
	testing.TB
	heard chan string
}

func (c complaints) Errorf(format string, args ...any) { c.heard <- fmt.Sprintf(format, args...) }

func hook(t *testing.T, s *Server, blocks string) {
	body := `{"text":"t","unfurl_links":false,"unfurl_media":false,"blocks":[` + blocks + `]}`
	resp, err := http.Post(s.WebhookURL(), "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
}

func section(s string) string {
	return `{"type":"section","text":{"type":"mrkdwn","text":"` + s + `"}}`
}

func TestItIsStrict(t *testing.T) {
	for want, send := range map[string]func(*Server){
		"51 blocks":       func(s *Server) { hook(t, s, strings.Repeat(section("a")+",", 50)+section("a")) },
		"3001 characters": func(s *Server) { hook(t, s, section(strings.Repeat("a", 3001))) },
		"valid section":   func(s *Server) { hook(t, s, `{"type":"section"}`) },
		"not escaped":     func(s *Server) { hook(t, s, section("a & b")) },
		"Retry-After": func(s *Server) {
			s.Fail(Fault{Times: 1, Status: 429, RetryAfter: 600})
			hook(t, s, "")
			hook(t, s, "")
		},
		"rate limit": func(s *Server) {
			for range 50 {
				hook(t, s, "")
			}
		},
	} {
		c := complaints{t, make(chan string, 100)}
		send(New(c))
		if c.heard <- "nothing"; !strings.Contains(<-c.heard, want) {
			t.Errorf("no complaint of %s", want)
		}
	}
}

func TestItSeesPingsAndLinks(t *testing.T) {
	s := New(t)
	hook(t, s, section("<!channel> @here <https://a.example|b> http://c.example &lt;@U1&gt;"))
	if m := s.Messages()[0]; fmt.Sprint(m.Pings, m.Links) != "[!channel @here] [http://c.example https://a.example]" {
		t.Errorf("pings %q, links %q", m.Pings, m.Links)
	}
}
