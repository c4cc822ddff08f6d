// Package must ends a test on an error in its set-up.
package must

// Get returns value, or panics.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Do panics on an error.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Tester is a testing.TB or a rapid.T.
type Tester interface {
	Helper()
	Fatal(args ...any)
}

// OK fails the test on an error.
func OK(t Tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
