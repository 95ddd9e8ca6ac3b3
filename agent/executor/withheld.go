package executor

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/project"
	"krikri/internal/py/fnmatch"
	"krikri/internal/py/ospath"
	"krikri/internal/system/shellcalls"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// checkWithheld returns the error for a file of the project that a call names and this
// host lacks. The module would take it for missing.
func checkWithheld(files *project.Tree, call *module.Call) error {
	if files.Listing == nil {
		return nil
	}
	check := withheldCheck{files: files, module: call.Module, args: call.Args, traits: catalog.Of(call.Module), dir: call.Dir}
	for argument, given := range moduleArguments(call).Named() {
		if err := check.argument(argument, given); err != nil {
			return err
		}
	}
	return check.checkout()
}

// A withheldCheck goes through the arguments of one call.
type withheldCheck struct {
	files  *project.Tree
	module string
	args   *value.Dict
	traits catalog.Traits
	// dir is the playbook's folder if the module runs there, and otherwise empty.
	dir string
}

// moduleArguments returns the arguments that the module itself may take for paths. A source
// is read by the action, and the action's own arguments begin with an underscore.
func moduleArguments(call *module.Call) *value.Dict {
	traits := catalog.Of(call.Module)
	own := value.NewDict()
	for argument, given := range call.Args.Named() {
		isSource := argument == traits.Source && traits.SendsSource(catalog.Rendered(call.Args)) == catalog.Yes
		if traits.IsCommand(argument) || (!isSource && !strings.HasPrefix(argument, "_")) {
			own.Set(argument, given)
		}
	}
	return own
}

func (c withheldCheck) argument(argument string, given value.Value) error {
	given, _ = value.Reveal(given)
	var names []string
	for _, item := range play.AsList(given) {
		item, _ = value.Reveal(item)
		text, isText := item.(value.String)
		if isText && (c.dir != "" || strings.Contains(text.Text, c.files.Root)) {
			names = append(names, c.traits.Paths(argument, text.Text)...)
		}
	}
	commandStart := 0
	for i, name := range names {
		if name == "" {
			commandStart = i
		}
		path := c.pathOf(argument, name)
		if path == "" || (c.traits.IsCommand(argument) && c.isMereWord(path, name, names[commandStart:i])) {
			continue
		}
		if err := c.files.NotOnDisk(path); err != nil {
			return err
		}
		if c.traits.Lists(catalog.Rendered(c.args)) == catalog.Yes && isListed(argument) {
			if err := c.folder(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkout returns an error if the git module is to work where the publisher has a repository.
func (c withheldCheck) checkout() error {
	if c.module != catalog.Builtin+"git" {
		return nil
	}
	dest := c.pathOf("dest", revealedText(get(c.args, "dest")))
	info, err := os.Lstat(filepath.Join(dest, ".git"))
	if dest != "" && err == nil && info.Mode()&fs.ModeSocket != 0 {
		return diag.Errorf(diag.Pos{}, "cannot keep a checkout in %s: the publisher has a repository there, and .git is never sent", c.files.Published(dest)).
			WithHelp("If that is an earlier clone, remove it where you publish. Otherwise give the task another dest.").Of(diag.Withheld)
	}
	return nil
}

// isListed reports whether an argument names what a module that lists folders reads.
func isListed(argument string) bool {
	return slices.Contains([]string{"path", "paths", "name", "src"}, argument)
}

// pathOf returns the path that a name in an argument has, or "" if it cannot be the project's.
func (c withheldCheck) pathOf(argument, name string) string {
	if strings.HasPrefix(name, c.files.Root+"/") {
		return name
	}
	takesPath := c.traits.IsCommand(argument) || c.traits.IsPath(argument)
	if c.dir == "" || !takesPath || name == "" || ospath.IsRooted(name) {
		return ""
	}
	if workDir, ok := get(c.args, catalog.WorkDir).(value.String); ok && argument != catalog.WorkDir {
		if strings.HasPrefix(workDir.Text, "~") {
			return ""
		}
		return ospath.Join(c.dir, workDir.Text, name)
	}
	return ospath.Join(c.dir, name)
}

// fileReaders are programs whose words are files, whatever they look like.
var fileReaders = []string{"cat", "grep", "head", "tail", "awk", "sed", "sort", "wc", "cut", "cp", "tar", "diff", "test", "[", "ls", "stat"}

// isMereWord reports whether a word of a command only happens to be a file's name too, as
// "hosts" in "getent hosts" may be the inventory's. No flag could send that file, so the
// command is left to fail if it does open it.
func (c withheldCheck) isMereWord(path, word string, before []string) bool {
	readsFiles := func(program string) bool { return slices.Contains(fileReaders, filepath.Base(program)) }
	return !strings.ContainsAny(word, "/.") && c.files.IsNeverSent(path) && !slices.ContainsFunc(before, readsFiles)
}

// folder returns the error for a withheld entry that the module would find in a folder.
func (c withheldCheck) folder(dir string) error {
	if !c.files.Covers(dir) || !c.files.IsDir(dir) {
		return nil
	}
	names, err := c.files.List(dir)
	if err != nil {
		return err
	}
	recurses := c.traits.Recurses(catalog.Rendered(c.args)) == catalog.Yes
	for _, name := range names {
		path := filepath.Join(dir, name)
		info, err := c.files.Lstat(path)
		if err != nil {
			continue
		}
		if c.selects(name, info.IsDir()) {
			if err := c.files.NotOnDisk(path); err != nil {
				return err
			}
		}
		// Nobody searches a project for what lies in its .git.
		if info.IsDir() && recurses && (name != ".git" || c.module != catalog.Builtin+"find") {
			if err := c.folder(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// selects reports whether the module may act on an entry of a folder. Only find leaves any out.
func (c withheldCheck) selects(name string, isDir bool) bool {
	if c.module != catalog.Builtin+"find" {
		return true
	}
	isSet := func(argument string) bool {
		truth, _ := value.ParseBool(get(c.args, argument))
		return truth
	}
	kind := value.Text(get(c.args, "file_type"))
	if (kind != "any" && (kind == "directory") != isDir) || (strings.HasPrefix(name, ".") && !isSet("hidden")) {
		return false
	}
	var patterns []string
	for _, given := range slices.Concat(play.AsList(get(c.args, "patterns")), play.AsList(get(c.args, "pattern"))) {
		patterns = append(patterns, strings.Split(value.Text(given), ",")...)
	}
	fits := func(pattern string) bool { return fnmatch.Match(pattern, name) }
	return len(patterns) == 0 || isSet("use_regex") || slices.ContainsFunc(patterns, fits)
}

// gitCallsOf lists the calls of a module's command, if git may be among them.
func gitCallsOf(call *module.Call) (calls []shellcalls.Call) {
	traits := catalog.Of(call.Module)
	// The words of a script are its arguments.
	if !traits.FreeForm || traits.Source != "" {
		return nil
	}
	dir := cmp.Or(call.Dir, shellcalls.Unknown)
	if workDir, isGiven := call.Args.Get(catalog.WorkDir); isGiven {
		dir = shellcalls.Call{Dir: dir}.Path(revealedText(workDir))
	}
	for argument, given := range call.Args.Named() {
		given, _ = value.Reveal(given)
		list, isList := given.(*value.List)
		switch {
		case !traits.IsCommand(argument):
		case isList:
			var words []string
			for _, item := range list.Items() {
				words = append(words, revealedText(item))
			}
			calls = append(calls, shellcalls.Of(words, dir)...)
		case strings.Contains(value.Text(given), "git"):
			calls = append(calls, shellcalls.In(value.Text(given), dir)...)
		}
	}
	return calls
}

func revealedText(v value.Value) string {
	v, _ = value.Reveal(v)
	return value.Text(v)
}
