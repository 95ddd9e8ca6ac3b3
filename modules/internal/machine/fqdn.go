package machine

import (
	"context"
	"slices"
	"strings"

	"krikri/internal/system/hostnames"
)

// FQDN returns the first dotted name of the address that node resolves to.
func (r Root) FQDN(ctx context.Context, node string) string {
	var rows [][]string
	for line := range strings.Lines(r.Read("/etc/hosts")) {
		line, _, _ = strings.Cut(line, "#")
		if row := strings.Fields(line); len(row) > 1 {
			rows = append(rows, row)
		}
	}
	var names []string
	if i := slices.IndexFunc(rows, func(row []string) bool {
		return slices.ContainsFunc(row[1:], func(name string) bool { return strings.EqualFold(name, node) })
	}); i >= 0 {
		names = rows[slices.IndexFunc(rows, func(row []string) bool { return row[0] == rows[i][0] })][1:]
	} else if addresses, err := hostnames.Addresses(ctx, node); err == nil {
		names = hostnames.Names(ctx, addresses[0])
	}
	for _, name := range names {
		if name = strings.TrimSuffix(name, "."); strings.Contains(name, ".") {
			return name
		}
	}
	return strings.TrimSuffix(append(names, node)[0], ".")
}
