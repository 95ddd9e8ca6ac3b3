package web

import (
	"slices"
	"strings"

	"krikri/protocol/operator"
)

// maxBands is the most families of names that the map sets apart.
const maxBands = 12

// band is one row of a map, as its script reads it: the names with spaces between,
// which no name has, and for each a letter that counts from A through operator.States.
type band struct {
	Label  string
	Hosts  int
	names  strings.Builder
	states strings.Builder
}

func (b *band) add(host string, state operator.State) {
	b.Hosts++
	if b.Hosts > 1 {
		b.names.WriteByte(' ')
	}
	b.names.WriteString(host)
	b.states.WriteByte('A' + byte(slices.Index(operator.States(), state)))
}

func (b *band) Names() string  { return b.names.String() }
func (b *band) States() string { return b.states.String() }

// family is the part of a name before its first digit or dot: "web" for web-01.example.org.
func family(host string) string {
	if end := strings.IndexAny(host, "0123456789."); end >= 0 {
		host = host[:end]
	}
	return strings.TrimRight(host, "-_")
}

// bandsOf parts hosts by family, unless that tells little.
func bandsOf(hosts []operator.Glance) (bands []*band) {
	byFamily := map[string]*band{}
	whole := &band{}
	for _, host := range hosts {
		name := family(host.Name)
		if byFamily[name] == nil {
			byFamily[name] = &band{Label: name}
			bands = append(bands, byFamily[name])
		}
		byFamily[name].add(host.Name, host.State)
		whole.add(host.Name, host.State)
	}
	if len(bands) < 2 || len(bands) > maxBands || 2*len(bands) > len(hosts) {
		return []*band{whole}
	}
	return bands
}

// legend tells the script the words and the tone of each letter.
func legend() string {
	var entries []string
	for _, state := range operator.States() {
		entries = append(entries, state.Words()+":"+tone(state))
	}
	return strings.Join(entries, ",")
}
