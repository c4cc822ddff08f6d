package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func (o *Options) hold(r *http.Request) (api.HoldResult, error) {
	request, mark, err := readHoldRequest(r)
	if err != nil {
		return api.HoldResult{}, err
	}
	length, err := text.ParseDuration(cmp.Or(request.For, api.DefaultHold))
	if err != nil {
		return api.HoldResult{}, lookup.BadQuery("for: %v", err)
	}
	return o.Holds.Hold(r.Context(), r.PathValue("id"), length, mark)
}

func (o *Options) release(r *http.Request) (api.HoldResult, error) {
	_, mark, err := readHoldRequest(r)
	if err != nil {
		return api.HoldResult{}, err
	}
	return o.Holds.Release(r.Context(), r.PathValue("id"), mark)
}

func readHoldRequest(r *http.Request) (request api.HoldRequest, mark incident.Mark, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxActionBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil && !errors.Is(err, io.EOF) {
		return request, mark, lookup.BadQuery(`want {"for": "30m", "note": "...", "author": "..."}, where all are optional: %v`, err)
	}
	mark = callerMark(r)
	mark.Note = strings.TrimSpace(request.Note)
	if request.Author != mark.By {
		mark.Claimed = request.Author
	}
	return request, mark, nil
}
