package text

import "testing"

func TestACellIsNeverAFormula(t *testing.T) {
	for given, want := range map[string]string{
		"alice@example.com": "alice@example.com", "": "", "a; b": "a; b",
		"=1+1": "'=1+1", " @SUM(A1)": "' @SUM(A1)", "-2": "'-2", "x;=1+1": "x;'=1+1", "\t=1": `\u0009=1`,
	} {
		if got := Cell(given); got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}
