package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	fastjson "github.com/goccy/go-json"
	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/version"
	"github.com/kubewitness/kubewitness/restore"
)

const (
	adminTimeout   = time.Minute
	maxAdminAnswer = 256 << 20
	// A restore can be of a hundred thousand objects.
	manifestsTimeout = 2 * time.Minute
	maxManifests     = 2 << 30
)

// adminClient calls a running daemon's admin API.
type adminClient struct {
	server    string
	tokenFile string
}

func addAdminFlags(cmd *cobra.Command) *adminClient {
	c := &adminClient{}
	flags := cmd.PersistentFlags()
	flags.StringVar(&c.server, "server", "", "the daemon's admin `address` (default $KUBEWITNESS_SERVER, else http://127.0.0.1:9780)")
	flags.StringVar(&c.tokenFile, "token-file", "", "`file` with the admin token (default: the token in $"+config.AdminTokenVariable+")")
	return c
}

// do sends in as JSON and decodes the answer into out. Either may be nil.
func (c *adminClient) do(ctx context.Context, method, path string, in, out any) error {
	stream, isStream := out.(*restore.Stream)
	timeout := adminTimeout
	if isStream {
		timeout = manifestsTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := c.request(ctx, method, path, in)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return fmt.Errorf("%w at %s: %w\nIs kubewitness serve running? --server gives its admin address", errUnreachable, req.URL.Host, err)
	}
	defer resp.Body.Close()
	if file := resp.Header.Get(api.LocalTokenHeader); c.mayUseLocalToken(req, file) {
		return (&adminClient{server: c.server, tokenFile: file}).do(ctx, method, path, in, out)
	}
	if resp.StatusCode/100 != 2 {
		return refusal(resp)
	}
	if out == nil {
		return nil
	}
	if isStream {
		err = stream.DecodeFrom(json.NewDecoder(io.LimitReader(resp.Body, maxManifests)))
	} else {
		err = decodeAnswer(io.LimitReader(resp.Body, maxAdminAnswer), out)
	}
	if err != nil {
		return fmt.Errorf("%w: %s does not answer as kubewitness's admin port does: %w", errUnreachable, req.URL.Host, err)
	}
	return nil
}

// decodeAnswer reads all of an answer first, since the library is several times quicker on bytes than on a stream.
func decodeAnswer(body io.Reader, out any) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return fastjson.UnmarshalWithOption(data, out, fastjson.DecodeNoCopyString())
}

// mayUseLocalToken reports whether to try again with the token file that a daemon has named. Only a
// daemon on this machine is believed, and only about a file of that one name.
func (c *adminClient) mayUseLocalToken(refused *http.Request, file string) bool {
	if filepath.Base(file) != api.LocalTokenFile || !config.Loopback(refused.URL.Host) || refused.Header.Get("Authorization") != "" {
		return false
	}
	_, err := config.Secret{File: file}.Read()
	return err == nil
}

func (c *adminClient) request(ctx context.Context, method, path string, in any) (*http.Request, error) {
	server := cmp.Or(c.server, os.Getenv("KUBEWITNESS_SERVER"), "127.0.0.1:9780")
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(server, "/")+path, &body)
	if err != nil {
		return nil, errors.New("--server: want an address such as http://127.0.0.1:9780")
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", api.CommandLineAgent+version.String())
	token := strings.TrimSpace(os.Getenv(config.AdminTokenVariable))
	if c.tokenFile != "" {
		if token, err = (config.Secret{File: c.tokenFile}).Read(); err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return req, nil
}

// refusal gives the daemon's own reason, which comes as {"error": "..."} or as plain text.
func refusal(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 2048)) // the status alone will do
	var answer struct{ Error string }
	fromDaemon := json.Unmarshal(body, &answer) == nil && answer.Error != ""
	if !fromDaemon {
		answer.Error = strings.TrimSpace(string(body))
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		answer.Error = "a web page came in place of the API's answer; check --server"
	}
	reason := fmt.Sprintf("%s (HTTP %d)", text.Plain(answer.Error), resp.StatusCode)
	switch resp.StatusCode {
	case http.StatusNotFound:
		if fromDaemon {
			return lookup.NotFound("%s", reason)
		}
		return fmt.Errorf("%w: %s; it may be an older release, or --server may name another program", errUnreachable, reason)
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return fmt.Errorf("%w: %s", errUnreachable, reason)
	}
	return errors.New(reason)
}
