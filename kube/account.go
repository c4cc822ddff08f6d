package kube

import "strings"

// ServiceAccount takes a service account's user name apart.
func ServiceAccount(user string) (namespace, name string, ok bool) {
	account, ok := strings.CutPrefix(user, "system:serviceaccount:")
	if ok {
		namespace, name, _ = strings.Cut(account, ":")
	}
	return namespace, name, ok
}
