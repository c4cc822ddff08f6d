package admin

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const maxActionBytes = 32 << 10

// act takes an action on an incident. It answers 200 with the revision that shows the action, or 202
// with the one before if the action is on disk and the cluster's engine has not yet come to it.
func (o *Options) act(w http.ResponseWriter, r *http.Request) {
	var request api.ActionRequest
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxActionBytes))
	decoder.DisallowUnknownFields() // a misspelt note would otherwise be lost for good
	if err := decoder.Decode(&request); err != nil && !errors.Is(err, io.EOF) {
		refuse(w, lookup.BadQuery(`want {"note": "...", "author": "..."}, where both are optional: %v`, err))
		return
	}
	action, mark := incident.Action(r.PathValue("action")), callerMark(r)
	mark.Note = request.Note
	if request.Author != mark.By {
		mark.Claimed = request.Author
	}
	result, err := o.Recorder.Act(r.Context(), r.PathValue("id"), action, mark)
	switch {
	case err != nil:
		refuse(w, err)
	case actions.MarkOf(&result, action) == nil:
		api.Write(w, http.StatusAccepted, result)
	default:
		api.Write(w, http.StatusOK, result)
	}
}
