package kube

import "strings"

// HelmRelease gives the release of which a Secret of this name holds one revision, as "sh.helm.release.v1.shop.v3" does of "shop".
func HelmRelease(secret string) (release string, isRevision bool) {
	revision, isHelms := strings.CutPrefix(secret, "sh.helm.release.v1.")
	end := strings.LastIndex(revision, ".v")
	if !isHelms || end < 0 {
		return "", false
	}
	return revision[:end], true
}

// IsHelmRevision reports whether an object is a Secret in which Helm keeps one revision of a release.
func IsHelmRevision(resource, name string) bool {
	_, isRevision := HelmRelease(name)
	return isRevision && resource == Secrets.Name
}
