package value

import "fmt"

// Box holds a value of any type as a field of a stored or sent struct.
// Its zero value means "not set".
type Box struct{ Value Value }

// IsZero reports whether the box is empty.
func (b Box) IsZero() bool { return b.Value == nil }

// MarshalBinary implements encoding.BinaryMarshaler.
func (b Box) MarshalBinary() ([]byte, error) {
	if b.IsZero() {
		return []byte{}, nil
	}
	return Encode(b.Value)
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (b *Box) UnmarshalBinary(data []byte) (err error) {
	if len(data) > 0 {
		b.Value, err = Decode(data)
	}
	return err
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (d *Dict) MarshalBinary() ([]byte, error) { return Encode(d) }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (d *Dict) UnmarshalBinary(data []byte) error {
	v, err := Decode(data)
	if err != nil {
		return err
	}
	dict, ok := v.(*Dict)
	if !ok {
		return fmt.Errorf("cannot read a stored dict: found a %s", v.Type())
	}
	*d = *dict
	return nil
}
