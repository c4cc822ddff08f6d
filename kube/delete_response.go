package kube

// DeleteReturnsObject reports whether the response to a delete of a resource always holds the
// object. For most others it is a Status, unless a finalizer keeps the object there for a while.
func DeleteReturnsObject(group, resource string) bool {
	switch resource {
	case "pods", "persistentvolumeclaims", "persistentvolumes", "namespaces":
		return group == ""
	}
	return false
}
