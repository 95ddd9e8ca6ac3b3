package python

import "strings"

// An imported is a module that a file may import.
type imported struct {
	name string
	// certain is set if the file cannot load without it.
	certain bool
}

// imports lists what a source imports. pkg is the package that it lies in. It reads
// lines, not syntax, so it errs towards too much, which is never certain.
func imports(source, pkg string) (found []imported) {
	quoted, statement, certain := false, "", false
	for line := range strings.Lines(source) {
		code, _, _ := strings.Cut(line, "#")
		code = strings.TrimSpace(code)
		if statement == "" {
			if (strings.Count(line, `"""`)+strings.Count(line, `'''`))%2 == 1 {
				quoted = !quoted
			}
			code = strings.TrimSpace(strings.TrimPrefix(code, "try:"))
			isFrom := strings.HasPrefix(code, "from ") && (strings.Contains(code, " import") || strings.HasSuffix(code, `\`))
			if !isFrom && !strings.HasPrefix(code, "import ") {
				continue
			}
			certain = !quoted && (line[0] == 'f' || line[0] == 'i')
		}
		statement += " " + strings.TrimSuffix(code, `\`)
		if open := strings.Contains(statement, "(") && !strings.Contains(statement, ")"); (open && !quoted) || strings.HasSuffix(code, `\`) {
			continue
		}
		for part := range strings.SplitSeq(statement, ";") {
			found = append(found, namesIn(part, pkg, certain)...)
		}
		statement = ""
	}
	return found
}

// namesIn reads one import statement.
func namesIn(statement, pkg string, certain bool) (found []imported) {
	head, list, ok := strings.Cut(" "+strings.NewReplacer("(", " ", ")", " ").Replace(statement), " import ")
	if !ok {
		return nil
	}
	prefix := ""
	if words := strings.Fields(head); len(words) == 2 {
		from := absolute(words[1], pkg)
		// What is taken from a package may be a module, or any other name.
		found, prefix, certain = append(found, imported{from, certain}), from+".", false
	}
	for item := range strings.SplitSeq(list, ",") {
		if words := strings.Fields(item); len(words) > 0 && words[0] != "*" {
			found = append(found, imported{prefix + words[0], certain})
		}
	}
	return found
}

func absolute(name, pkg string) string {
	rest := strings.TrimLeft(name, ".")
	if rest == name {
		return name
	}
	for range len(name) - len(rest) - 1 {
		pkg = parent(pkg)
	}
	return strings.Trim(pkg+"."+rest, ".")
}

func parent(name string) string { return name[:max(strings.LastIndexByte(name, '.'), 0)] }

// within reports whether a module is a package, or lies in it.
func within(name, pkg string) bool { return strings.HasPrefix(name+".", pkg+".") }
