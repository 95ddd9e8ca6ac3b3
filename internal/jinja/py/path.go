package py

import (
	"fmt"

	"krikri/internal/value"
)

// PathOf returns a value that must be a path.
func (c *Call) PathOf(v value.Value) string {
	path, ok := AsText(v)
	if !ok {
		c.Fail(fmt.Errorf("expected str, bytes or os.PathLike object, not %s", v.Type()))
	}
	return path
}
