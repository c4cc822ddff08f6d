package alert

// NamespaceMetadata is what is known of a namespace's labels and annotations. It tells whose
// namespace it is, and stays known after the namespace has been deleted.
type NamespaceMetadata struct {
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations can hold secrets, so only those that the config names in
	// rules.namespaceAnnotations are here.
	Annotations map[string]string `json:"annotations,omitempty"`
}
