package guard_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/guard"
)

func TestAHoldIsReadAsItWasWritten(t *testing.T) {
	hold := guard.Hold{
		Incident: "3f2a", Accounts: []string{"CN=ann lee", "user=bob"}, Namespaces: []string{"shop"}, Until: time.Date(2026, 3, 1, 12, 30, 0, 0, time.UTC),
	}
	if got := guard.ParseHold("3f2a", hold.Value()); hold.Check() != nil || !reflect.DeepEqual(got, hold) {
		t.Errorf("got %+v, and the check gives %v", got, hold.Check())
	}
}

func TestANameCannotAddToAHoldOrToItsCommand(t *testing.T) {
	hold := guard.Hold{Incident: "3f2a", Accounts: []string{"eve\nuser=admin"}, Namespaces: []string{"shop"}}
	if hold.Check() == nil {
		t.Error("a name with a line break was taken")
	}
	hold.Accounts = []string{`'; reboot #"`}
	command := guard.ConfigMap{Namespace: "a", Name: "b"}.Command("", hold.Place())
	if !strings.HasSuffix(command, `\nuser='\''; reboot #\"\nnamespace=shop"}}'`) {
		t.Errorf("got %s", command)
	}
}

func TestOnlyAConfigMapsNameGoesIntoTheManifests(t *testing.T) {
	for _, name := range []string{"", "holds", "a/b/c", "a/b'", "A/b"} {
		if _, err := guard.ParseConfigMap(name); err == nil {
			t.Errorf("%q was taken", name)
		}
	}
}
