package kube

import "testing"

func TestProvidersAccountsAreNotPeople(t *testing.T) {
	for user, want := range map[string]bool{
		"ann@example.com":  true,
		"masterclient":     true,
		"system:admin":     true,
		"aksService":       false,
		"hcpService":       false,
		"nodeclient":       false,
		"eks:node-manager": false,
		"arn:aws:sts::111122223333:assumed-role/Admin/ann":                     true,
		"arn:aws:sts::111122223333:assumed-role/AWSServiceRoleForAmazonEKS/s1": false,
		"service-1@container-engine-robot.iam.gserviceaccount.com":             false,
		"deployer@shop.iam.gserviceaccount.com":                                false,
		"system:gcp-controller-manager":                                        false,
	} {
		if got := IsPerson(user); got != want {
			t.Errorf("IsPerson(%q) = %v", user, got)
		}
	}
}

func TestAnAgentIsBelievedOnlyForASharedUser(t *testing.T) {
	const replicaSets = "hyperkube/v1.15.10 (linux/amd64) kubernetes/059c666/replicaset-controller"
	for _, c := range []struct{ user, agent, want string }{
		{AKSService, replicaSets, "replicaset-controller"},
		{AKSService, "csi-provisioner/v0.0.0 (linux/amd64) kubernetes/$Format", ""},
		{ControllerManager, replicaSets, "replicaset-controller"},
		{"ann@example.com", replicaSets, ""},
	} {
		if got := Controller(c.user, c.agent); got != c.want {
			t.Errorf("%s as %s: got %q, want %q", c.user, c.agent, got, c.want)
		}
	}
}
