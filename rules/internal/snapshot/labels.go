package snapshot

import "github.com/kubewitness/kubewitness/rules/internal/record"

// Labels is the section of package labels, whose types say what the fields mean.
type Labels struct {
	Namespaces map[string]Labelled `cbor:"1,keyasint,omitempty"`
	Objects    map[string]Labelled `cbor:"2,keyasint,omitempty"`
	Hour       record.Time         `cbor:"3,keyasint,omitempty"`
}

// Labelled is what is known of one namespace or object.
type Labelled struct {
	Labels      map[string]string `cbor:"1,keyasint,omitempty"`
	Annotations map[string]string `cbor:"2,keyasint,omitempty"`
	Seen        record.Time       `cbor:"3,keyasint,omitempty"`
	Expires     record.Time       `cbor:"4,keyasint,omitempty"`
}
