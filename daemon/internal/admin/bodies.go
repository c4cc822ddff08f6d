package admin

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/api/access"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/guard"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/restore"
)

var errBodiesNeedToken = errors.New("objects' bodies need a token with access: change, or the " + api.LocalTokenFile +
	" in the daemon's data directory; give it with --token-file or in $" + config.AdminTokenVariable)

// authorizeBodies guards the routes that give objects' bodies, which may hold passwords. They always need
// a token with access change, on loopback too. The daemon's own token opens these routes and no other.
func (o *Options) authorizeBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := access.Bearer(r)
		isLocal, _ := guard.IsToken(token, config.Secret{File: o.LocalToken}) // A file that cannot be read lets nobody in.
		who, err := o.Gate.Identify(token)
		switch {
		case !isLocal && (err != nil || who.Name == config.AnonymousName):
			if config.Loopback(r.RemoteAddr) {
				w.Header().Set(api.LocalTokenHeader, o.LocalToken)
			}
			if token != "" { // The command line first asks with none, to learn where the file is.
				o.Gate.Refused(r, errBodiesNeedToken)
			}
			w.Header().Set("WWW-Authenticate", "Bearer")
			api.Fail(w, http.StatusUnauthorized, errBodiesNeedToken.Error())
		case !isLocal && !who.Access.Allows(config.ChangeAccess):
			o.turnAway(w, r, http.StatusForbidden, fmt.Errorf("the token %q may only read; objects' bodies need one with access: change", who.Name))
		case !o.Connected():
			api.Fail(w, http.StatusServiceUnavailable, "the daemon is not connected to NATS")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// restore answers with a restore.Answer. It writes one manifest at a time, since all would take much memory.
func (o *Options) restore(w http.ResponseWriter, r *http.Request) {
	var q lookup.RestoreQuery
	var plan *restore.Plan
	err := parse(r, lookup.RestoreParameters(&q))
	if err == nil {
		plan, err = o.Restore(r.Context(), q)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriter(w)
	defer out.Flush()
	encoder := json.NewEncoder(out)
	fmt.Fprint(out, `{"advice":`)
	err = encoder.Encode(plan.Advice)
	fmt.Fprint(out, `,"manifests":[`)
	for i, m := range plan.Manifests {
		if err != nil {
			return // The client has gone.
		}
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		err = encoder.Encode(m.Printed())
	}
	fmt.Fprintln(out, "]}")
}
