package webhook

import "testing"

// The values are the example that the Standard Webhooks libraries test themselves with.
func TestSignatureAgreesWithStandardWebhooks(t *testing.T) {
	got, err := sign("whsec_"+"MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	if want := "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="; got != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
	if _, err := sign("whsec_not base64", "id", "1", nil); err == nil {
		t.Error("a garbled key signed something")
	}
}
