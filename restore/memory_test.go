package restore_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/restore"
)

func TestAPlanHoldsLessThanItsBodies(t *testing.T) {
	const objects, most = 2000, 2000
	var labels, variables []string
	for i := range 30 {
		labels, variables = append(labels, fmt.Sprintf("example.com/label-%d: value-%d", i, i*7919)), append(variables, fmt.Sprintf("{name: V%d, value: v%d}", i, i*104729))
	}
	like := body("apps/Deployment", "NAME", "labels: {"+strings.Join(labels, ", ")+"}", "spec: {env: ["+strings.Join(variables, ", ")+"]}")
	log := new(auditLog)
	for i := range objects {
		log.do("create", fmt.Sprint(web, i), strings.Replace(like, "NAME", fmt.Sprint("web", i), 1))
	}
	log.do("delete", shop, "")
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // Pools are emptied only by the second.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	plan := log.plan(t, restore.NewScope(restore.Query{Namespace: "shop"}))
	if each := (heap() - before) / objects; each > most || len(plan.Manifests) != objects+1 {
		t.Errorf("%d manifests of %d bytes hold %d bytes each", len(plan.Manifests), len(like), each)
	}
	runtime.KeepAlive(log)
}
