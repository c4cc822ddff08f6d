package match

import (
	"cmp"

	"github.com/kubewitness/kubewitness/audit"
)

// generatedName gives the name of an object that was created with generateName, which its audit
// event does not have. The response holds it. Without a response only its start is known, such as
// "debug-", and `kubectl describe` finds the object by that.
func generatedName(e *audit.Event) string {
	var object struct {
		Metadata struct {
			Name         string `json:"name"`
			GenerateName string `json:"generateName"`
		} `json:"metadata"`
	}
	if fullestBody(e).Decode(&object) != nil {
		return ""
	}
	return cmp.Or(object.Metadata.Name, object.Metadata.GenerateName)
}
