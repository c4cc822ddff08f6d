// Package guard has the admission policies that refuse deletions inside an apiserver, so that no
// request ever waits for the daemon.
//
// guard.yaml protects what has a label. hold.yaml reads holds from one ConfigMap, and hold.go writes
// them. The chart links to the same two files, and fills in the same words.
package guard

import (
	_ "embed"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	//go:embed guard.yaml
	guardPolicies string
	//go:embed hold.yaml
	holdPolicy string
)

// ConfigMap says where a cluster's holds are kept.
type ConfigMap struct{ Namespace, Name string }

// DefaultHolds is in a namespace that every cluster has.
const DefaultHolds = "kube-system/kubewitness-holds"

// ParseConfigMap reads NAMESPACE/NAME.
func ParseConfigMap(s string) (ConfigMap, error) {
	namespace, name, _ := strings.Cut(s, "/")
	if validation.IsDNS1123Label(namespace) != nil || validation.IsDNS1123Subdomain(name) != nil {
		return ConfigMap{}, errors.New("want a ConfigMap as NAMESPACE/NAME, such as " + DefaultHolds)
	}
	return ConfigMap{namespace, name}, nil
}

func (c ConfigMap) String() string { return c.Namespace + "/" + c.Name }

// Manifests gives the policies, their bindings and the ConfigMap for holds, as YAML for kubectl apply.
func Manifests(holds ConfigMap) string {
	// The suffix keeps the policies of several Helm releases apart.
	return strings.NewReplacer("${suffix}", "", "${namespace}", holds.Namespace, "${name}", holds.Name).Replace(guardPolicies + "---\n" + holdPolicy)
}
