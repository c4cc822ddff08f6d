package record

// Check is what the live cluster said of one object.
type Check struct {
	// Object is its ObjectKey.
	Object uint64 `cbor:"1,keyasint,omitempty"`
	Asked  Time   `cbor:"2,keyasint,omitempty"`
	// CreatedAt is in whole seconds. It is zero if there was no such object.
	CreatedAt Time `cbor:"3,keyasint,omitempty"`
	Volume    Mark `cbor:"4,keyasint,omitempty"`
}
