// Package config is the config file: its shape, its defaults and its checks.
package config

import (
	"errors"
	"path/filepath"

	"github.com/kubewitness/kubewitness/internal/yamlfile"
	"github.com/kubewitness/kubewitness/rules"
)

// Config is the whole file.
type Config struct {
	Server `yaml:",inline"`
	Sinks  `yaml:",inline"`
	Rules  rules.Config `yaml:"rules"`
	// Sources are the places that audit events come from besides the webhook, by name.
	Sources map[string]Source `yaml:"sources"`

	path string
	doc  *yamlfile.Doc
}

// Load reads and checks a config file. With no path it gives the defaults.
func Load(path string) (*Config, error) {
	c := &Config{Server: defaultServer(), Sinks: defaultSinks(), Rules: rules.DefaultConfig(), path: path}
	if path != "" {
		docs, err := yamlfile.Read(path)
		if err != nil {
			return nil, err
		}
		if len(docs) > 1 {
			return nil, docs[1].Errorf("", "a second YAML document; a config file holds one")
		}
		if len(docs) == 1 {
			c.doc = docs[0]
			if err := c.doc.Decode(c); err != nil {
				return nil, err
			}
		}
	}
	if err := errors.Join(c.checkServer(), c.checkSinks(), c.checkSources()); err != nil {
		return nil, err
	}
	return c, nil
}

// Path is the file that the config came from, or empty.
func (c *Config) Path() string { return c.path }

// resolve makes a path in the file relative to the file, not to the working directory.
func (c *Config) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.path), path)
}
