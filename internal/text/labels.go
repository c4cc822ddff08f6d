package text

// GlobLabels reports whether labels has every key of patterns, each with a value that matches that
// key's pattern. No patterns match any labels, and the pattern "*" only asks that the key is there.
func GlobLabels(patterns, labels map[string]string) bool {
	for key, pattern := range patterns {
		if value, present := labels[key]; !present || !Glob(pattern, value) {
			return false
		}
	}
	return true
}
