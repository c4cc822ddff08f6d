package rules_test

import (
	"testing"
	"time"
)

func TestHeartbeatsAreAsRareAsTheRulesAllow(t *testing.T) {
	for config, want := range map[string]time.Duration{
		"":                    15 * time.Second,
		"rules: {grace: 20s}": 10 * time.Second,
		"rules: {grace: 1s}":  5 * time.Second,
		"rules: {overrides: {audit-silent: {after: 2m}}}":                 6 * time.Second,
		"rules: {grace: 5m, overrides: {audit-silent: {enabled: false}}}": 15 * time.Second,
	} {
		if got := load(t, config, "").HeartbeatInterval(); got != want {
			t.Errorf("%q: %s, want %s", config, got, want)
		}
	}
}
