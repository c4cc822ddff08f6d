package config

import (
	"cmp"
	"time"

	"github.com/kubewitness/kubewitness/guard"
)

// Server holds the addresses, credentials and storage of the daemon.
type Server struct {
	DataDir string  `yaml:"dataDir"`
	Webhook Webhook `yaml:"webhook"`
	Admin   Admin   `yaml:"admin"`
	NATS    NATS    `yaml:"nats"`
	Storage Storage `yaml:"storage"`
	Vault   Vault   `yaml:"vault"`
	// StartHold is how long deadlines wait for the apiserver's retries after an outage.
	StartHold time.Duration `yaml:"startHold"`
	// Clusters need an entry only for a token or for read access.
	Clusters map[string]Cluster `yaml:"clusters"`
}

// Webhook is where audit events come in.
type Webhook struct {
	Listen string `yaml:"listen"`
	// URL is how apiservers reach the webhook, without a path. Kubeconfigs carry it.
	URL string `yaml:"url"`
	// Names are more DNS names and addresses for the generated serving certificate.
	Names    []string   `yaml:"names"`
	Insecure bool       `yaml:"insecure"`
	TLS      WebhookTLS `yaml:"tls"`
	// MaxBody bounds a request's body, before and after decompression.
	MaxBody Size `yaml:"maxBody"`
	// MaxRequests bounds the bodies being read at once. One cluster gets a quarter of them.
	MaxRequests int `yaml:"maxRequests"`
}

// WebhookTLS names certificates to use in place of the generated ones.
type WebhookTLS struct {
	// CAFile and CAKeyFile are the authority that signs what is generated. They are only read.
	CAFile    string `yaml:"caFile"`
	CAKeyFile string `yaml:"caKeyFile"`
	// CertFile and KeyFile are the serving certificate, and ServerCAFile what apiservers check it by.
	CertFile     string `yaml:"certFile"`
	KeyFile      string `yaml:"keyFile"`
	ServerCAFile string `yaml:"serverCAFile"`
	// ClientCAFile holds more authorities whose client certificates are accepted.
	ClientCAFile string `yaml:"clientCAFile"`
}

// Admin is the port for metrics, health and the API.
type Admin struct {
	Listen string `yaml:"listen"`
	Token  Secret `yaml:"token"`
	// Tokens are further credentials, by name.
	Tokens map[string]NamedToken `yaml:"tokens"`
	// PublicURL is how people's browsers reach the admin port. Notifications link to the pages under it.
	PublicURL string `yaml:"publicURL"`
}

// AdminTokenVariable holds the admin token, for the daemon and its clients, unless they are told otherwise.
const AdminTokenVariable = "KUBEWITNESS_ADMIN_TOKEN"

// NATS is the embedded server or, with URL, an outside one.
type NATS struct {
	// Listen is the embedded server's address, or "off".
	Listen string `yaml:"listen"`
	// ReaderPassword, if set, is what the user "reader" needs to subscribe on the embedded server.
	ReaderPassword Secret `yaml:"readerPassword"`

	URL string `yaml:"url"`
	// Replicas is how many copies of each stream there are. Zero is three on a NATS cluster, else one.
	Replicas        int     `yaml:"replicas"`
	CredentialsFile string  `yaml:"credentialsFile"`
	User            string  `yaml:"user"`
	Password        Secret  `yaml:"password"`
	Token           Secret  `yaml:"token"`
	TLS             NATSTLS `yaml:"tls"`
}

// NATSTLS is for the connection to an outside NATS.
type NATSTLS struct {
	CAFile   string `yaml:"caFile"`
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
}

// Storage bounds what is kept, for all clusters together.
type Storage struct {
	JournalSize Size          `yaml:"journalSize"`
	HistorySize Size          `yaml:"historySize"`
	HistoryAge  time.Duration `yaml:"historyAge"`
	AlertsSize  Size          `yaml:"alertsSize"`
	AlertsAge   time.Duration `yaml:"alertsAge"`
	// IncidentsSize is for incidents' revisions, and ObjectsSize for their lists of objects. IncidentsAge is for both.
	IncidentsSize Size          `yaml:"incidentsSize"`
	ObjectsSize   Size          `yaml:"objectsSize"`
	IncidentsAge  time.Duration `yaml:"incidentsAge"`
	ActivitySize  Size          `yaml:"activitySize"`
	ActivityAge   time.Duration `yaml:"activityAge"`
	// ActionsSize and ActionsAge are for the action log, which refuses new entries when it is full.
	ActionsSize Size          `yaml:"actionsSize"`
	ActionsAge  time.Duration `yaml:"actionsAge"`
	// VaultAge is for older versions and deleted objects. The last version of a live object has no limit of age.
	VaultSize Size          `yaml:"vaultSize"`
	VaultAge  time.Duration `yaml:"vaultAge"`
}

// Vault keeps objects' bodies, for restoring.
type Vault struct {
	Enabled bool `yaml:"enabled"`
	// Key seals the bodies. Without it, a daemon with the embedded NATS makes one in its data directory.
	Key Secret `yaml:"key"`
}

// VaultKeyVariable holds the vault's key, unless the config says otherwise.
const VaultKeyVariable = "KUBEWITNESS_VAULT_KEY"

// Cluster is what is particular to one Kubernetes cluster.
type Cluster struct {
	// Token lets a forwarder post this cluster's events with no client certificate.
	Token Secret `yaml:"token"`
	// Kubeconfig or InCluster gives read access to the cluster.
	Kubeconfig string `yaml:"kubeconfig"`
	InCluster  bool   `yaml:"inCluster"`
	// Holds is the cluster's ConfigMap of holds, as NAMESPACE/NAME, or empty for the default.
	Holds string `yaml:"holds"`
}

// HoldsAt gives the ConfigMap of holds, in a config that has been checked.
func (c Cluster) HoldsAt() guard.ConfigMap {
	at, _ := guard.ParseConfigMap(cmp.Or(c.Holds, guard.DefaultHolds))
	return at
}

// DefaultCluster is the cluster of events posted to /audit.
const DefaultCluster = "default"

func defaultServer() Server {
	const month = 30 * 24 * time.Hour
	return Server{
		DataDir: "kubewitness-data",
		Webhook: Webhook{Listen: "127.0.0.1:9443", MaxBody: 512 << 20, MaxRequests: 32},
		Admin:   Admin{Listen: "127.0.0.1:9780"},
		NATS:    NATS{Listen: "127.0.0.1:4222"},
		Storage: Storage{
			JournalSize: 512 << 20,
			HistorySize: 1 << 30, HistoryAge: month,
			AlertsSize: 256 << 20, AlertsAge: month,
			IncidentsSize: 128 << 20, ObjectsSize: 64 << 20, IncidentsAge: 3 * month,
			ActivitySize: 128 << 20, ActivityAge: month,
			ActionsSize: 32 << 20, ActionsAge: 400 * 24 * time.Hour,
			VaultSize: 512 << 20, VaultAge: month,
		},
		Vault:     Vault{Enabled: true},
		StartHold: time.Minute,
	}
}
