package vars

import (
	"strconv"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/gate"
)

// Host is the part of a task's variables that comes from its host.
type Host struct {
	Name      string
	Inventory *value.Dict
	// Values holds what tasks have learnt or set on the host.
	Values *gate.Values
	// Address is ansible_host as it is written, if Inventory has it rendered.
	Address string
}

// Changes holds changes to the values of several hosts, by name.
type Changes map[string]*gate.Values

// Add lays a change over those that a host has. It makes the map if need be.
func (c *Changes) Add(host string, change *gate.Values) {
	if *c == nil {
		*c = Changes{}
	}
	if (*c)[host] == nil {
		(*c)[host] = &gate.Values{}
	}
	(*c)[host].Apply(change)
}

// MarkSecret returns variables with each marked as secret.
func MarkSecret(variables *value.Dict) *value.Dict {
	out := value.NewDict()
	for key, v := range variables.All() {
		out.SetKey(key, value.MarkSecret(v))
	}
	return out
}

// AsFloat reads a number, a boolean or the text of a number, as Python's float does.
func AsFloat(v value.Value) (number float64, ok bool) {
	if truth, isBool := v.(value.Bool); isBool {
		if truth {
			return 1, true
		}
		return 0, true
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(value.Text(v)), 64)
	return number, err == nil
}
