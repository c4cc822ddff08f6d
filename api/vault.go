package api

// VaultState says whether the vault is taking bodies.
type VaultState string

// The states of the vault.
const (
	VaultOn      VaultState = "on"
	VaultOff     VaultState = "off"
	VaultFailing VaultState = "failing"
)

// VaultStatus says how the vault stands.
type VaultStatus struct {
	State VaultState `json:"state"`
	// Problem says why the vault is off or failing, or that a part of it cannot be read.
	Problem string `json:"problem,omitempty"`
	Bytes   uint64 `json:"bytes"`
	Limit   uint64 `json:"limit"`
	// Unreadable lists, for each cluster with access, the resources that the daemon may not read.
	Unreadable map[string][]string `json:"unreadable,omitempty"`
}

// LocalTokenFile is the name of the file, in the data directory, that holds the daemon's own token.
const LocalTokenFile = "local.token"

// LocalTokenHeader gives that file's path, when the daemon refuses bodies to a caller on its own machine.
const LocalTokenHeader = "Kubewitness-Token-File"
