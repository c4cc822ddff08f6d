package diff

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
)

// A value is hidden unless these lists say that it is harmless.
var (
	// freeForm members hold whatever their author likes, under any key.
	freeForm = strings.Fields("annotations data binaryData stringData env args command httpHeaders parameters volumeAttributes options")
	// All text below one of harmlessBranches is harmless, and so is the text in one of harmlessLeaves.
	harmlessBranches = strings.Fields(`labels selector matchLabels matchExpressions nodeSelector taints tolerations affinity resources hard
		finalizers ports strategy updateStrategy subjects roleRef policyTypes ipBlock capabilities scaleTargetRef`)
	harmlessLeaves = strings.Fields(`image imagePullPolicy name namespace type port serviceAccount serviceAccountName priorityClassName schedule
		restartPolicy failurePolicy sideEffects operations apiGroups apiVersions verbs scope validationActions minAvailable maxUnavailable host
		ingressClassName externalTrafficPolicy storageClassName persistentVolumeReclaimPolicy secretName claimName mountPath`)
)

// isHarmless reports whether a value may be shown to someone who may not read bodies.
func isHarmless(resource kube.Resource, keys []string, value any) bool {
	switch v := value.(type) {
	case nil:
		return true
	case []any:
		return !slices.ContainsFunc(v, func(element any) bool { return !isHarmless(resource, keys, element) })
	case map[string]any:
		for key, member := range v {
			if len(keys) >= maxDepth || !isHarmless(resource, append(slices.Clip(keys), key), member) {
				return false
			}
		}
		return true
	}
	if len(keys) == 0 {
		return false
	}
	_, isText := value.(string)
	_, isNumber := value.(json.Number)
	leaf, path := keys[len(keys)-1], strings.Join(keys, ".")
	switch {
	case leaf == "kubectl.kubernetes.io/restartedAt", strings.HasPrefix(path, "metadata.labels."), path == "metadata.finalizers":
		return true
	case slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(freeForm, key) }):
		return false
	case kube.Custom(resource.Group):
		// Its fields mean whatever its maker likes, and even a number may be a PIN.
		return !isText && !isNumber || isNumber && leaf == "replicas" || strings.HasSuffix(path, ".containers.image")
	}
	return !isText || slices.Contains(harmlessLeaves, leaf) || slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(harmlessBranches, key) })
}
