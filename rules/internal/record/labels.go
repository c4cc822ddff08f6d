package record

// Labels are those of a namespace or of another object, as a write or the live cluster showed them.
// They replace whatever was known of that object before.
type Labels struct {
	// Name is the object's. In a Record, the request says which resource and namespace it belongs to.
	Name   string            `cbor:"1,keyasint,omitempty"`
	Labels map[string]string `cbor:"2,keyasint,omitempty"`
	// Annotations are kept only for a namespace, and only those that the config names.
	Annotations map[string]string `cbor:"3,keyasint,omitempty"`
}
