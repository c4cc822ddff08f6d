package heapcap

import (
	"testing"
	"time"
)

func TestLimit(t *testing.T) {
	start := time.Now()
	c := chooser{ceiling: 460 << 20, roomy: start}
	for _, step := range []struct {
		name       string
		at         time.Duration
		live, want int64 // MiB
	}{
		{"idle", time.Second, 10, 145},
		{"a short peak", 5 * time.Second, 100, 145},
		{"a peak above the budget", 10 * time.Second, 200, 250},
		{"a peak near the ceiling", 15 * time.Second, 400, 460},
		{"a lasting need", 17 * time.Second, 100, 175},
		{"a lasting need near the ceiling", 18 * time.Second, 300, 460},
		{"room again", time.Minute, 80, 145},
		{"the next peak", time.Minute + time.Second, 100, 145},
	} {
		if got := c.limit(step.live<<20, start.Add(step.at)) >> 20; got != step.want {
			t.Errorf("%s: %d MiB, want %d", step.name, got, step.want)
		}
	}
}

func TestCeilingBelowTheBudget(t *testing.T) {
	c := chooser{ceiling: 100 << 20}
	if got := c.limit(10<<20, time.Now()); got != c.ceiling {
		t.Errorf("%d, want %d", got, c.ceiling)
	}
}
