package text

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseDuration is time.ParseDuration with whole days ("7d") added and negative values refused.
func ParseDuration(s string) (time.Duration, error) {
	if digits, ok := strings.CutSuffix(s, "d"); ok {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 90s, 10m or 7d", s)
	}
	return d, nil
}

// Duration writes d in its two largest units: "45s", "10m", "2h5m", "14d3h".
func Duration(d time.Duration) string {
	seconds := int64(d.Round(time.Second) / time.Second)
	sizes, units := []int64{86400, 3600, 60, 1}, "dhms"
	for i, size := range sizes[:3] {
		if seconds < size {
			continue
		}
		if rest := seconds % size / sizes[i+1]; rest > 0 {
			return fmt.Sprintf("%d%c%d%c", seconds/size, units[i], rest, units[i+1])
		}
		return fmt.Sprintf("%d%c", seconds/size, units[i])
	}
	return fmt.Sprintf("%ds", seconds)
}

// Count writes "1 pod" or "3 pods", given the plural.
func Count(n int, plural string) string {
	if n == 1 {
		return "1 " + Singular(plural)
	}
	return strconv.Itoa(n) + " " + plural
}

// Singular turns a resource's name, such as "networkpolicies", into the word for one of them.
func Singular(plural string) string {
	switch {
	case plural == "endpoints":
		return plural
	case strings.HasSuffix(plural, "ies"):
		return plural[:len(plural)-3] + "y"
	case strings.HasSuffix(plural, "sses"), strings.HasSuffix(plural, "uses"),
		strings.HasSuffix(plural, "rches"), strings.HasSuffix(plural, "xes"):
		return plural[:len(plural)-2]
	}
	return strings.TrimSuffix(plural, "s")
}

// List writes "a", "a and b", or "a, b and 3 more" when there are more than most.
func List(items []string, most int) string {
	switch n := len(items); {
	case n > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), n-most)
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return strings.Join(items, "")
}

// Choices helps with a word that is not among the known ones.
func Choices(word string, known []string) string {
	fold := strings.NewReplacer("_", "", "-", "")
	for _, k := range known {
		if strings.EqualFold(strings.TrimSuffix(fold.Replace(k), "s"), strings.TrimSuffix(fold.Replace(word), "s")) {
			return "did you mean " + k + "?"
		}
	}
	return "known: " + strings.Join(known, ", ")
}
