package config

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/kubewitness/kubewitness/internal/yamlfile"
)

// Secret says where a credential is kept. The config file never holds one itself.
type Secret struct {
	File string `yaml:"file"`
	Env  string `yaml:"env"`
}

const maxSecret = 64 << 10

// IsSet reports whether the secret names a file or a variable.
func (s Secret) IsSet() bool { return s != Secret{} }

// Read fetches the credential afresh, so that a rotated file takes effect. It is empty if the
// secret is not set.
func (s Secret) Read() (string, error) {
	if !s.IsSet() {
		return "", nil
	}
	value, source := os.Getenv(s.Env), "variable "+s.Env
	if s.File != "" {
		f, err := os.Open(s.File)
		if err != nil {
			return "", err
		}
		defer f.Close()
		data, err := io.ReadAll(io.LimitReader(f, maxSecret))
		if err != nil {
			return "", err
		}
		if data, err = yamlfile.Text(s.File, data); err != nil {
			return "", err
		}
		value, source = string(data), "file "+s.File
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", fmt.Errorf("%s is empty", source)
	}
	return value, nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// checkSecret also makes the secret's file relative to the config file.
func (c *Config) checkSecret(path string, s *Secret) error {
	if s.File != "" && s.Env != "" {
		return c.doc.Errorf(path, "give file or env, not both")
	}
	if s.Env != "" && !variableName.MatchString(s.Env) {
		return c.doc.Errorf(path+".env", "want the name of a variable, not its value")
	}
	s.File = c.resolve(s.File)
	return nil
}
