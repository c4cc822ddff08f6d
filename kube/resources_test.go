package kube

import "testing"

func TestACustomResourceDoesNotTakeTheTraitsOfItsNamesake(t *testing.T) {
	for _, c := range []struct {
		resource Resource
		trait    Trait
		want     bool
	}{
		{Pods, Managed, true},
		{Resource{"example.com", "pods"}, Managed, false},
		{Resource{"metrics.k8s.io", "pods"}, Passing, true},
		{Resource{"events.k8s.io", "events"}, Mirror, true},
		{Resource{"longhorn.io", "nodes"}, SystemMade | ClusterScoped, false},
	} {
		if got := c.resource.Is(c.trait); got != c.want {
			t.Errorf("%v.Is(%b) = %v", c.resource, c.trait, got)
		}
	}
}

func TestEveryResourceIsFoundByEachOfItsNames(t *testing.T) {
	for _, r := range BuiltIns() {
		if !IsPlural(r.Name, r.Kind()) || ParseQualified(Qualified(r.Group, r.Name)) != r {
			t.Errorf("%v has the kind %q", r, r.Kind())
		}
		for _, name := range []string{r.Name, r.Kind(), r.row().shortName, r.Name + ".v1." + r.Group} {
			if !ParseName(name).Matches(r.Group, r.Name) {
				t.Errorf("%q does not match %v", name, r)
			}
		}
	}
	if ParseName("deploy").Matches("", "pods") || ParseName("ingresses.net").Matches("networking.k8s.io", "ingresses") {
		t.Error("a name matched another resource")
	}
}
