package main

import (
	"os"
	"path/filepath"
)

// vaultCost measures what the vault adds to the CPU that an event takes. Its bytes for each version, and the
// time of a restore, are in BenchmarkRestoreFromAMillion in daemon/internal/vault.
func (b *bench) vaultCost() error {
	off := filepath.Join(b.dir, "no-vault.yaml")
	if err := os.WriteFile(off, []byte("vault: {enabled: false}"), 0o600); err != nil {
		return err
	}
	with, without := []string{"--insecure"}, []string{"--insecure", "--config", off}
	setups := []*setup{
		{name: "mix with the vault", corpus: b.mix, args: with}, {name: "mix without it", corpus: b.mix, args: without},
		{name: "deletions with the vault", corpus: b.deletion, args: with}, {name: "deletions without it", corpus: b.deletion, args: without},
	}
	if err := b.takeTurns(setups...); err != nil {
		return err
	}
	for i, load := range []string{"the mix", "deletions"} {
		report("The vault's cost on "+load, "%.2f times the CPU", quantile(setups[2*i+1].ratios, 0.5)/quantile(setups[2*i].ratios, 0.5))
	}
	return nil
}
