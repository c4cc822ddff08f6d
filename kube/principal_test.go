package kube

import "testing"

func TestPrincipals(t *testing.T) {
	const role = "arn:aws:sts::111122223333:assumed-role/Admin"
	for _, c := range []struct{ user, impersonated, session, key, name string }{
		{"ann", "", "", "ann", "ann"},
		{"ann", "root", "", "ann (as root)", "ann (as root)"},
		{"admin", "", "ann@example.com", "ann@example.com (as admin)", "ann@example.com (as admin)"},
		{role + "/ann", "", "ann", role + "/ann", "ann (as Admin)"},
		{role + "/aws-go-sdk-1796126400000000000", "", "aws-go-sdk-1796126400000000000", role, role},
		{role + "/botocore-session-1796126400", "", "", role, role},
		{"admin:1796126400000000000", "", "1796126400000000000", "admin", "admin"},
		{"admin", "", "EKSGetTokenAuth", "admin", "admin"},
		{"admin", "", "ann2", "ann2 (as admin)", "ann2 (as admin)"},
	} {
		p := PrincipalOf(c.user, c.impersonated, map[string]string{"sessionName": c.session})
		if p.Key() != c.key || p.Name() != c.name {
			t.Errorf("%+v has the key %q and the name %q", c, p.Key(), p.Name())
		}
	}
}
