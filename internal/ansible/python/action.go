package python

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/value"
)

// ActionFolder is the name of the folder that holds a project's own action plugins.
const ActionFolder = "action_plugins"

// ActionSource returns the action plugin of a full name, which lies in file. ok is false if
// the file is a module.
func (l *Library) ActionSource(name, file string) (source Source, ok bool) {
	source = Source{Kind: Action, Name: strings.TrimPrefix(name, fqcn.Legacy), File: file}
	dir := filepath.Dir(file)
	if slices.Contains(l.Dirs(ActionFolder), dir) {
		// The prefix keeps it from hiding the action of Ansible's that it may be named after.
		source.Module = "ansible.plugins.action.own_" + strings.TrimSuffix(filepath.Base(file), ".py")
		return source, true
	}
	_, within, isInCollection := strings.Cut(strings.TrimSuffix(file, ".py"), "/"+collections+"/")
	source.Module = collections + "." + strings.ReplaceAll(within, "/", ".")
	return source, isInCollection && strings.Contains(within, "/plugins/action/")
}

// NamesBehind lists the names under which an action plugin's own module is sought, best first,
// given its task's module as it is written and as it is resolved.
func NamesBehind(written, full string) []string {
	collection, _, _ := SplitName(full)
	if _, _, isFull := SplitName(written); isFull {
		return []string{written, full}
	}
	return []string{collection + "." + written, full}
}

// Takes is what an action plugin may take from the control machine, as far as its text tells.
// What it takes beyond that fails its task on a host that was not given it.
type Takes struct {
	// Called holds the texts that may name a module or another action.
	Called []string
	// ReadsFiles is set if it looks for files, and Renders if it may render them.
	ReadsFiles, Renders bool

	variables, ofPeers, environment []string
	// computesNames is set if it reads variables whose names it does not spell out.
	computesNames bool
}

var (
	namedVariable    = regexp.MustCompile(`(?:vars|variables)(?:\[|\.get\(|\[['"]vars['"]\](?:\[|\.get\())\s*['"](\w+)['"]|['"](\w+)['"] (?:not )?in \w*vars\b|\{\{\s*(\w+)`)
	computedVariable = regexp.MustCompile(`task_vars(?:\[['"]vars['"]\])?(?:\[|\.get\()\s*[^'"\s]|evaluate_|resolve_variable`)
	pickedKey        = regexp.MustCompile(`(?:\[|\.get\()\s*['"](\w+)['"]`)
	namedEnvironment = regexp.MustCompile(`(?:environ\[|environ\.get\(|getenv\()\s*['"](\w+)['"]|['"](\w+)['"] (?:not )?in os\.environ`)
	calledName       = regexp.MustCompile(`['"]([A-Za-z_][\w.-]*)['"]`)
	fileReading      = regexp.MustCompile(`_find_needle|_loader\.|_transfer_file|\bopen\(|os\.path\.|ansible\.plugins\.action\.`)
	rendering        = regexp.MustCompile(`templar\.(?:do_)?template\(|['".]template\b`)
	bypassesHostLoop = regexp.MustCompile(`(?m)^\s+BYPASS_HOST_LOOP\s*=\s*True`)
	// prose matches a line of comment, a docstring, and the documentation that Ansible reads.
	// It also matches every other long string, so that none is entered at its end.
	prose       = regexp.MustCompile(`(?m)^\s*#.*|(^\s*(?:(?:DOCUMENTATION|EXAMPLES|RETURN)\s*=\s*)?r?)?(?:"""(?s:.*?)"""|'''(?s:.*?)''')`)
	leadingName = regexp.MustCompile(`^([A-Za-z_]\w*)(?:$|[.\[])`)
)

// Takes reads an action plugin, and those parts of its collection that it is built on.
func (p *Plugin) Takes() *Takes {
	takes := &Takes{}
	for _, file := range p.paths() {
		if !strings.Contains(file, "/module_utils/") && !strings.Contains(file, "/plugins/modules/") {
			takes.read(p.read(file).text)
		}
	}
	return takes
}

func (t *Takes) read(text string) {
	text = withoutProse(text)
	t.variables = append(t.variables, captured(namedVariable, text)...)
	t.environment = append(t.environment, captured(namedEnvironment, text)...)
	t.Called = append(t.Called, captured(calledName, text)...)
	for line := range strings.Lines(text) {
		if _, rest, found := strings.Cut(line, "hostvars"); found {
			t.ofPeers = append(t.ofPeers, captured(pickedKey, rest)...)
		}
	}
	t.computesNames = t.computesNames || computedVariable.MatchString(text)
	t.ReadsFiles = t.ReadsFiles || fileReading.MatchString(text)
	t.Renders = t.Renders || rendering.MatchString(text)
}

// withoutProse returns a source without what only people read, whose examples may name any secret.
func withoutProse(source string) string {
	var code strings.Builder
	start := 0
	for _, match := range prose.FindAllStringSubmatchIndex(source, -1) {
		isComment := strings.HasPrefix(strings.TrimSpace(source[match[0]:match[1]]), "#")
		if standsAlone := match[2] >= 0; isComment || standsAlone {
			code.WriteString(source[start:match[0]])
			start = match[1]
		}
	}
	return code.String() + source[start:]
}

// RunsOnce reports whether a file is an action plugin that one host runs for the whole batch.
func (l *Library) RunsOnce(file string) bool {
	return strings.HasSuffix(file, ".py") && bypassesHostLoop.MatchString(l.read(file).text)
}

// captured returns, once each, the texts that an expression's groups capture.
func captured(expression *regexp.Regexp, text string) (found []string) {
	for _, match := range expression.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.Join(match[1:], ""))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Implied returns templates that read the variables and the environment that the plugin may,
// given its task's arguments as they are written. They stand at that task.
func (t *Takes) Implied(args *value.Dict, at diag.Pos) []value.Value {
	// What it reads through hostvars may be its own host's.
	variables := slices.Concat(t.variables, t.ofPeers)
	if t.computesNames {
		for _, text := range Texts(args) {
			variables = append(variables, captured(leadingName, text)...)
		}
	}
	return slices.Concat(templatesOf("{{ %s }}", variables, at), templatesOf("{{ lookup('ansible.builtin.env', '%s') }}", t.environment, at))
}

// OfPeers is Implied for other hosts' variables. Its text does not tell which hosts it means, so these must bring no secret.
func (t *Takes) OfPeers(at diag.Pos) []value.Value {
	return templatesOf("{%% for host in groups.all %%}{{ hostvars[host]['%s'] }}{%% endfor %%}", t.ofPeers, at)
}

func templatesOf(format string, names []string, at diag.Pos) (templates []value.Value) {
	for _, name := range names {
		if leadingName.MatchString(name) && !slices.Contains([]string{"vars", "hostvars", "not"}, name) {
			templates = append(templates, value.Trusted(fmt.Sprintf(format, name), at))
		}
	}
	return templates
}

// Texts returns the texts within a value, but for the keys of its dicts.
func Texts(v value.Value) (all []string) {
	var parts []value.Value
	switch v := v.(type) {
	case value.String:
		return []string{v.Text}
	case *value.List:
		parts = v.Items()
	case *value.Dict:
		parts = v.Values()
	}
	for _, part := range parts {
		all = append(all, Texts(part)...)
	}
	return all
}

// SourceArguments names the arguments that by custom name files of the control machine.
func SourceArguments() []string { return []string{"src", "source", "sources", "template", "templates"} }

// SourceFolders lists the subfolders in which an action may look for a file.
func SourceFolders() []string { return []string{"templates", "files", "vars"} }

// IsRemote reports whether an action's arguments say that its source is a file of the host.
func IsRemote(args *value.Dict) bool {
	given, _ := args.Get("remote_src")
	isRemote, _ := value.ParseBool(given)
	return isRemote
}
