package text

import (
	"fmt"
	"math"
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
	if nearest := Nearest(word, known); nearest != "" && distance(fold(word), fold(nearest)) <= len(word)/4 {
		return "did you mean " + nearest + "?"
	}
	return "known: " + strings.Join(known, ", ")
}

// Nearest gives the known word that is spelt most like word. One that holds all of word is one slip away.
func Nearest(word string, known []string) (nearest string) {
	const longest = 100 // so that a long word costs no more than a short one
	word = fold(Cut(word, longest))
	least := math.MaxInt
	for _, k := range known {
		slips := distance(word, fold(k))
		if len(word) > 2 && strings.Contains(fold(k), word) {
			slips = min(slips, 1)
		}
		if slips < least {
			nearest, least = k, slips
		}
	}
	return nearest
}

var separators = strings.NewReplacer("_", "", "-", "")

// fold drops what people vary without meaning to: case, separators and a plural's s.
func fold(word string) string {
	return strings.TrimSuffix(strings.ToLower(separators.Replace(word)), "s")
}

// distance counts the slips that turn a into b: a letter added, dropped or changed, or two swapped.
func distance(a, b string) int {
	var beforeLast, last []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = last[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(beforeLast[j-2], last[j], row[j-1])
			default:
				row[j] = 1 + min(last[j-1], last[j], row[j-1])
			}
		}
		beforeLast, last = last, row
	}
	return last[len(b)]
}
