package testenv

import (
	"flag"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// RunAtOnce sets how many parallel tests of a package run at once. Call it in TestMain, before m.Run.
//
// Go's default is one test for each core, which leaves the cores idle if the tests mostly wait. The race
// detector makes every test several times as costly, so it has a number of its own. The flag -parallel
// overrides both.
func RunAtOnce(usually, withRaceDetector int) {
	tests := usually
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		tests = withRaceDetector
	}
	must.Do(flag.Set("test.parallel", strconv.Itoa(tests)))
}
