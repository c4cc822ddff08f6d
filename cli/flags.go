package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/rules"
)

// serverFlags are the flags that stand for keys of the config file.
var serverFlags = map[string]struct {
	usage   string
	setting func(*config.Config) *string
}{
	"data-dir":     {"`folder` for certificates and stored data", func(c *config.Config) *string { return &c.DataDir }},
	"listen":       {"the webhook's `address`", func(c *config.Config) *string { return &c.Webhook.Listen }},
	"url":          {"`URL` by which apiservers reach the webhook, such as https://10.0.0.5:9443", func(c *config.Config) *string { return &c.Webhook.URL }},
	"admin-listen": {"`address` for metrics, health and the API", func(c *config.Config) *string { return &c.Admin.Listen }},
	"nats-listen":  {"the embedded NATS server's `address`, or off", func(c *config.Config) *string { return &c.NATS.Listen }},
	"nats-url":     {"`URL` of an outside NATS, in place of the embedded one", func(c *config.Config) *string { return &c.NATS.URL }},
}

// addServerFlags adds --config and the named flags, and returns what loads the one and applies the others.
func addServerFlags(cmd *cobra.Command, names ...string) func() (*config.Config, error) {
	flags := cmd.Flags()
	path := addConfigFlag(cmd)
	defaults, err := config.Load("")
	if err != nil {
		defaults = &config.Config{} // a bad variable, which loading for real reports
	}
	for _, name := range names {
		flags.String(name, *serverFlags[name].setting(defaults), serverFlags[name].usage)
	}
	return func() (*config.Config, error) {
		cfg, err := config.Load(*path)
		if err != nil {
			return nil, err
		}
		if flags.Changed("nats-listen") {
			cfg.NATS.URL = ""
		}
		for _, name := range names {
			if flags.Changed(name) {
				*serverFlags[name].setting(cfg) = flags.Lookup(name).Value.String()
			}
		}
		return cfg, nil
	}
}

func addConfigFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("config", "", "config `file`")
}

func loadRules(configFile string, ruleFiles ...string) (*config.Config, *rules.Set, error) {
	cfg, err := config.Load(configFile)
	if err != nil {
		return nil, nil, err
	}
	set, err := cfg.LoadRules(ruleFiles...)
	return cfg, set, err
}

func needsArgs(message string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("%s\nusage: %s", message, cmd.UseLine())
		}
		return nil
	}
}

// optionalID checks the arguments of a command that lists things, or shows the one with an ID. Other
// tools want a verb there, so a verb is answered with the right command. No ID looks like one, since
// IDs are hexadecimal.
func optionalID(cmd *cobra.Command, args []string) error {
	isVerb := len(args) > 0 && slices.Contains([]string{"list", "ls", "get", "show", "describe"}, args[0])
	if isVerb || len(args) > 1 {
		return fmt.Errorf("run `%[1]s` for the list, or `%[1]s ID` for one of them", cmd.CommandPath())
	}
	return nil
}
