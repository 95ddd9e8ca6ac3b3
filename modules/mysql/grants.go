package mysql

import (
	"maps"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// grants is the privileges on each object, such as `shop`.*. One on columns
// is listed once for each, as UPDATE (`price`).
type grants map[string][]string

// splitPrivileges reads a list such as "SELECT, UPDATE (a, b)". spell gives a column's name its case.
func splitPrivileges(list string, spell func(string) string) (privileges []string) {
	for list != "" {
		name, rest, _ := strings.Cut(list, ",")
		var columns string
		if before, _, opens := strings.Cut(name, "("); opens {
			columns, rest, _ = strings.Cut(list[len(before)+1:], ")")
			name = before
		}
		name, list = strings.ToUpper(strings.Join(strings.Fields(name), " ")), rest
		switch {
		case columns != "":
			for column := range strings.SplitSeq(columns, ",") {
				privileges = append(privileges, name+" ("+identifier(spell(strings.Trim(column, " `\"")))+")")
			}
		case name == "ALL PRIVILEGES" || name == "GRANT OPTION":
			privileges = append(privileges, strings.Fields(name)[0])
		case name != "" && name != "USAGE":
			privileges = append(privileges, name)
		}
	}
	return privileges
}

// objectName quotes database.table, or a routine after its kind, as the server shows it.
func objectName(text string) string {
	kind := ""
	if word, rest, _ := strings.Cut(text, " "); strings.EqualFold(word, "FUNCTION") || strings.EqualFold(word, "PROCEDURE") {
		kind, text = strings.ToUpper(word)+" ", rest
	}
	parts := []string{text}
	if dot := strings.LastIndexByte(text, '.'); dot >= 0 {
		parts = []string{text[:dot], text[dot+1:]}
	}
	for i, part := range parts {
		if part = strings.Trim(part, "`\""); part != "*" {
			parts[i] = identifier(part)
		}
	}
	return kind + strings.Join(parts, ".")
}

// parseGrants reads the priv option: object:privileges, between slashes or as a dict.
func parseGrants(priv sdk.Value, spell func(string) string) (grants, error) {
	var items []string
	switch priv := priv.(type) {
	case sdk.String:
		items = strings.Split(priv.Text, "/")
	case *sdk.Dict:
		for object, list := range priv.Named() {
			items = append(items, object+":"+sdk.Text(list))
		}
	default:
		return nil, sdk.Failf("priv parameter must be str or dict but %s was passed", sdk.Repr(priv))
	}
	g := grants{}
	for _, item := range items {
		colon := strings.LastIndexByte(item, ':')
		if colon < 0 {
			return nil, sdk.Failf("invalid privileges string: cannot read %q; write database.table:privilege,privilege", item)
		}
		object := objectName(strings.TrimSpace(item[:colon]))
		g[object] = append(g[object], splitPrivileges(item[colon+1:], spell)...)
	}
	return g, nil
}

// grantsOf leaves out roles and proxies, which the priv option cannot name.
func (s *server) grantsOf(account string, spell func(string) string) (grants, error) {
	lines, err := s.column("SHOW GRANTS FOR " + account)
	g := grants{}
	for _, line := range lines {
		line, isGrant := strings.CutPrefix(line, "GRANT ")
		list, rest, _ := strings.Cut(line, " ON ")
		object, _, found := strings.Cut(rest, " TO ")
		if !isGrant || !found || list == "PROXY" {
			continue
		}
		object = objectName(object)
		g[object] = append(g[object], splitPrivileges(list, spell)...)
		if strings.Contains(rest, " WITH GRANT OPTION") {
			g[object] = append(g[object], "GRANT")
		}
		g[object] = slices.Compact(slices.Sorted(slices.Values(g[object])))
	}
	return g, err
}

func (g grants) objects() []string { return slices.Sorted(maps.Keys(g)) }

// without returns the privileges of a that b lacks.
func without(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(name string) bool { return slices.Contains(b, name) })
}

// uncovered is without, where ALL stands for every privilege but GRANT.
func uncovered(a, b []string) []string {
	return slices.DeleteFunc(without(a, b), func(name string) bool { return name != "GRANT" && slices.Contains(b, "ALL") })
}

func (s *server) grant(account, object string, privileges []string) error {
	if len(privileges) == 0 {
		return nil
	}
	list := strings.Join(without(privileges, []string{"GRANT"}), ",")
	statement := "GRANT " + sdk.Pick(list == "", "USAGE", list) + " ON " + object + " TO " + account +
		sdk.Pick(slices.Contains(privileges, "GRANT"), " WITH GRANT OPTION", "")
	if err := s.change(statement); err != nil {
		return sdk.Failf("Error granting privileges, invalid priv string: %s , query: %s , exception: %s.", list, statement, err)
	}
	return nil
}

func (s *server) revoke(account, object string, privileges []string) error {
	if slices.Contains(privileges, "GRANT") {
		if err := s.change("REVOKE GRANT OPTION ON " + object + " FROM " + account); err != nil {
			return err
		}
	}
	if rest := without(privileges, []string{"GRANT"}); len(rest) > 0 {
		return s.change("REVOKE " + strings.Join(rest, ",") + " ON " + object + " FROM " + account)
	}
	return nil
}
