package compile

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Schedule is the keywords that say which hosts run a play, and when.
type Schedule struct {
	Name     string
	Patterns []string
	Serial   []string // each a number or a percentage
	Order    string
	Strategy string
	// MaxFail is max_fail_percentage, or negative if there is none.
	MaxFail float64
}

// Schedule renders those keywords. now holds the variables that have become known,
// or may have changed, since the play was compiled, such as hostvars and groups.
func (p *Play) Schedule(now jinja.Scope) (*Schedule, error) {
	scope := Layers{now, p.Static}
	rendered := map[string]value.Value{}
	for _, key := range []string{"name", "hosts", "serial", "order", "strategy", "max_fail_percentage"} {
		written := get(p.keys, key)
		if key == "name" {
			written = p.Name.Value
		}
		v, err := p.Engine.Context(scope).Resolve(written)
		if err != nil && key == "name" && p.keys.Has("name") {
			v, _ = p.Engine.Context(scope).ResolveLenient(written)
		} else if err != nil {
			return nil, keywordError(err, key, written)
		}
		if rendered[key] = v; value.IsOmit(v) {
			rendered[key] = value.None
		}
	}
	s := &Schedule{Name: value.Text(rendered["name"]), Patterns: texts(rendered["hosts"]), Serial: texts(rendered["serial"]),
		Order: "inventory", Strategy: fqcn.Short(p.Config.Strategy), MaxFail: -1}
	if v := rendered["order"]; !value.IsNone(v) {
		s.Order = value.Text(v)
	}
	if v := rendered["strategy"]; !value.IsNone(v) {
		s.Strategy = fqcn.Short(value.Text(v))
	}
	if v := rendered["max_fail_percentage"]; !value.IsNone(v) {
		var err error
		if s.MaxFail, err = strconv.ParseFloat(strings.TrimSuffix(value.Text(v), "%"), 64); err != nil {
			return nil, parseError(p.Origin, "The value '%s' of max_fail_percentage could not be converted to 'percent'.", value.Text(v))
		}
	}
	return s, s.check(p.Origin)
}

func keywordError(err error, key string, written value.Value) error {
	return diag.Wrap(err, value.OriginOf(written), "Error processing keyword '%s'.", key).Of(diag.Parse)
}

func texts(v value.Value) (out []string) {
	for _, item := range play.AsList(v) {
		if _, nested := item.(*value.List); nested {
			out = append(out, texts(item)...)
		} else {
			out = append(out, value.Text(item))
		}
	}
	return out
}

func (s *Schedule) check(at diag.Pos) error {
	// Mitogen's strategies change only how Ansible connects.
	s.Strategy = strings.TrimPrefix(s.Strategy[strings.LastIndex(s.Strategy, ".")+1:], "mitogen_")
	if !slices.Contains([]string{"linear", "free", "host_pinned", "debug"}, s.Strategy) {
		return diag.Errorf(at, "Invalid play strategy specified: %s", s.Strategy)
	}
	if !slices.Contains([]string{"inventory", "sorted", "reverse_sorted", "reverse_inventory", "shuffle"}, s.Order) {
		return diag.Errorf(at, "Invalid 'order' specified for inventory hosts: %s", s.Order).Of(diag.Usage)
	}
	for _, size := range s.Serial {
		if _, err := strconv.ParseFloat(strings.TrimSuffix(size, "%"), 64); err != nil {
			return parseError(at, "cannot use %q in serial: give a number of hosts or a percentage", size)
		}
	}
	return nil
}

// Free reports whether the play's hosts go at their own pace.
func (s *Schedule) Free() bool { return s.Strategy == "free" || s.Strategy == "host_pinned" }

// Arrange returns hosts, which are in inventory order, in running order.
func (s *Schedule) Arrange(hosts []string) []string {
	hosts = play.Arrange(hosts, s.Order)
	if s.Order == "shuffle" {
		rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	}
	return hosts
}
