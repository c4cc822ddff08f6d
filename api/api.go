// Package api holds what the admin API's handlers and its client share.
package api

import (
	"net/http"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// AlertList is the answer to GET /api/v1/alerts.
type AlertList struct {
	Alerts    []alert.Alert `json:"alerts"`
	Truncated bool          `json:"truncated"`
	// Gaps are the times in its period for which the audit log is missing.
	Gaps []Gap `json:"gaps,omitempty"`
}

// ActionRequest is the body of POST /api/v1/incidents/{id}/{action}.
type ActionRequest struct {
	Note string `json:"note,omitempty"`
	// Author is a name that the caller claims. The action log keeps it apart from the credential's name.
	Author string `json:"author,omitempty"`
}

// CommandLineAgent starts the User-Agent of the command line's requests.
const CommandLineAgent = "kubewitness/"

// Write answers with a value as JSON.
func Write[T any](w http.ResponseWriter, code int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = writeJSON(w, value) // the client has gone
}

// Fail answers with {"error": reason}.
func Fail(w http.ResponseWriter, code int, reason string) {
	Write(w, code, struct {
		Error string `json:"error"`
	}{reason})
}
