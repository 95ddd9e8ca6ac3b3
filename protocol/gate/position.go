package gate

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Position is a place in a play. Hosts that took different ways through blocks
// and includes can still be ordered by it.
type Position []int

// End is the position after every task.
func End() Position { return Position{1 << 30} }

// IsEnd reports whether p is the position after every task.
func (p Position) IsEnd() bool { return p.Compare(End()) == 0 }

// Compare orders two positions.
func (p Position) Compare(other Position) int { return slices.Compare(p, other) }

// MarshalBinary writes the numbers as varints. A position grows with the depth
// of nesting and is sent for every task, so it has to be cheap.
func (p Position) MarshalBinary() ([]byte, error) {
	data := make([]byte, 0, len(p))
	for _, n := range p {
		data = binary.AppendVarint(data, int64(n))
	}
	return data, nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (p *Position) UnmarshalBinary(data []byte) error {
	*p = slices.Grow(Position(nil), len(data))
	for len(data) > 0 {
		n, size := binary.Varint(data)
		if size <= 0 {
			return errors.New("a position in the play is damaged")
		}
		*p = append(*p, int(n))
		data = data[size:]
	}
	return nil
}
