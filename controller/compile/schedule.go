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

// NoMaxFail is the MaxFail of a play that has no max_fail_percentage.
const NoMaxFail = -1

// Schedule is the keywords that say which hosts run a play, and when.
type Schedule struct {
	Name     string
	Patterns []string
	Serial   []string // each a number or a percentage
	Order    string
	Strategy string
	// MaxFail is max_fail_percentage, or NoMaxFail.
	MaxFail float64
}

// Schedule renders those keywords. now holds the variables that have become known,
// or may have changed, since the play was compiled, such as hostvars and groups.
func (p *Play) Schedule(now jinja.Scope) (*Schedule, error) {
	scope := Layers{now, p.Static}
	name, err := p.renderName(scope)
	if err != nil {
		return nil, err
	}
	rendered := value.NewDict()
	for _, key := range []string{"hosts", "serial", "order", "strategy", "max_fail_percentage"} {
		written := get(p.keys, key)
		v, err := p.renderer.Context(scope).Resolve(written)
		if err != nil {
			return nil, keywordError(err, key, written)
		}
		if !value.IsOmit(v) && !value.IsNone(v) {
			rendered.Set(key, v)
		}
	}
	s := &Schedule{
		Name:     name,
		Patterns: texts(get(rendered, "hosts")),
		Serial:   texts(get(rendered, "serial")),
		Order:    "inventory",
		Strategy: strategyName(p.Config.Strategy),
		MaxFail:  NoMaxFail,
	}
	if v, ok := rendered.Get("order"); ok {
		s.Order = value.Text(v)
	}
	if v, ok := rendered.Get("strategy"); ok {
		s.Strategy = strategyName(value.Text(v))
	}
	if v, ok := rendered.Get("max_fail_percentage"); ok {
		if s.MaxFail, err = parsePercentage(value.Text(v)); err != nil {
			return nil, parseError(p.Origin, "The value '%s' of max_fail_percentage could not be converted to 'percent'.", value.Text(v))
		}
	}
	return s, s.check(p.Origin)
}

// WrittenPatterns returns the play's host patterns, with their templates as text.
func (p *Play) WrittenPatterns() []string { return texts(get(p.keys, "hosts")) }

// renderName renders as much of the play's name as it can. A play with no name goes by
// its hosts, which must render in full.
func (p *Play) renderName(scope jinja.Scope) (string, error) {
	written := p.Name.Value
	name, err := p.renderer.Context(scope).Resolve(written)
	switch {
	case err != nil && p.keys.Has("name"):
		name, _ = p.renderer.Context(scope).ResolveLenient(written)
	case err != nil:
		return "", keywordError(err, "name", written)
	}
	if value.IsOmit(name) {
		name = value.None
	}
	return value.Text(name), nil
}

// strategyName returns one of Ansible's strategies by its short name. Mitogen's strategies
// change only how Ansible connects, so they count as the ones that they are named after.
func strategyName(full string) string {
	short := full[strings.LastIndex(full, ".")+1:]
	if plain, isMitogens := strings.CutPrefix(short, "mitogen_"); isMitogens {
		return plain
	}
	return fqcn.Short(full)
}

// staticStrategy returns the strategy as it is known before the run. Schedule reports a
// strategy that cannot be rendered.
func (p *Play) staticStrategy() string {
	name := p.Config.Strategy
	if written, ok := p.keys.Get("strategy"); ok {
		if v, err := p.renderer.Context(p.Static).Resolve(written); err == nil && !value.IsOmit(v) && !value.IsNone(v) {
			name = value.Text(v)
		}
	}
	return strategyName(name)
}

func parsePercentage(text string) (float64, error) {
	return strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
}

func keywordError(err error, key string, written value.Value) error {
	return diag.Wrap(err, value.OriginOf(written), "Error processing keyword '%s'.", key).Of(diag.Parse)
}

// texts returns the text of each item of a value, with nested lists opened.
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
	if !slices.Contains([]string{"linear", "free", "host_pinned", "debug"}, s.Strategy) {
		return diag.Errorf(at, "Invalid play strategy specified: %s", s.Strategy)
	}
	if !slices.Contains([]string{"inventory", "sorted", "reverse_sorted", "reverse_inventory", "shuffle"}, s.Order) {
		return diag.Errorf(at, "Invalid 'order' specified for inventory hosts: %s", s.Order).Of(diag.Usage)
	}
	for _, size := range s.Serial {
		if _, err := parsePercentage(size); err != nil {
			return parseError(at, "cannot use %q in serial: give a number of hosts or a percentage", size)
		}
	}
	return nil
}

// HasMaxFail reports whether the play has a max_fail_percentage.
func (s *Schedule) HasMaxFail() bool { return s.MaxFail >= 0 }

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
