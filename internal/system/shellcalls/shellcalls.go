// Package shellcalls tells, from a shell command's text, which programs it calls and in which
// folders. It runs nothing, and does not look into the scripts that the command calls.
package shellcalls

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands in a word for a part that only the shell can tell, such as a variable.
const Unknown = "\x00"

// A Call is one simple command.
type Call struct {
	// Words holds the program and its arguments. A path in the home folder starts with "~".
	Words []string
	// Variables names the variables that are set for it, and Files the files that it is redirected to or from.
	Variables, Files []string
	// Dir is its working folder. It holds Unknown if that cannot be told.
	Dir string
	// IsPiped is set if it reads the output of another call.
	IsPiped bool
	// IsGuarded is set if a condition of the command can keep the shell from it. To follow another call after && is
	// no condition, unless that call is a test.
	IsGuarded bool
}

// Program returns the name of the program, without its folder. It is empty if the call only sets variables.
func (c Call) Program() string {
	if len(c.Words) == 0 {
		return ""
	}
	return filepath.Base(c.Words[0])
}

// Path returns the path that a word has in the call's folder.
func (c Call) Path(word string) string {
	if strings.HasPrefix(word, "/") || strings.HasPrefix(word, "~") || strings.HasPrefix(word, Unknown) {
		return filepath.Clean(word)
	}
	return filepath.Join(c.Dir, word)
}

// In lists the calls of a command that starts in a folder. A text that is no valid
// command counts as the words of one call.
func In(command, dir string) []Call {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return Of(strings.Fields(command), dir)
	}
	w := &walker{dir: dir, piped: map[*syntax.Stmt]bool{}, guarded: guardedIn(file)}
	syntax.Walk(file, w.visit)
	return w.calls
}

// Of lists the calls that a program with its arguments makes in a folder.
func Of(words []string, dir string) []Call { return withInner(Call{Words: words, Dir: dir}) }

var (
	shells = []string{"sh", "bash", "dash", "ksh", "zsh"}
	// wrappers are programs that only run the rest of their words.
	wrappers = []string{"command", "env", "exec", "nice", "nohup", "sudo", "time", "timeout", "xargs"}
)

// withInner returns a call, or else those that it only passes on.
func withInner(call Call) []Call {
	program := call.Program()
	for i, word := range call.Words {
		isOption := strings.HasPrefix(word, "-")
		name, _, isSetting := strings.Cut(word, "=")
		switch {
		case i == 0:
		case slices.Contains(shells, program) && isOption && strings.HasSuffix(word, "c") && i+1 < len(call.Words):
			inner := In(strings.ReplaceAll(call.Words[i+1], Unknown, "$_"), call.Dir)
			for j := range inner {
				inner[j].IsGuarded = inner[j].IsGuarded || call.IsGuarded
			}
			return inner
		case program == "sudo" && slices.Contains([]string{"-u", "-g"}, call.Words[i-1]):
		case !slices.Contains(wrappers, program) || isOption || strings.Trim(word, "0123456789.smh{}") == "" && word != "sh":
		case isSetting:
			call.Variables = append(call.Variables, name)
		default:
			call.Words = call.Words[i:]
			return withInner(call)
		}
	}
	return []Call{call}
}

// A walker goes through a command in the order of its text.
type walker struct {
	calls   []Call
	dir     string
	piped   map[*syntax.Stmt]bool
	guarded map[*syntax.Stmt]bool
	// mayHaveEnded is set once a condition has led to exit.
	mayHaveEnded bool
}

func (w *walker) visit(node syntax.Node) (enter bool) {
	switch node := node.(type) {
	case *syntax.Subshell:
		w.visitApart(node.Stmts)
		return false
	case *syntax.CmdSubst:
		w.visitApart(node.Stmts)
		return false
	case *syntax.BinaryCmd:
		w.piped[node.Y] = node.Op == syntax.Pipe || node.Op == syntax.PipeAll
	case *syntax.Stmt:
		w.add(node)
	}
	return true
}

// visitApart goes through statements whose cd does not outlast them.
func (w *walker) visitApart(statements []*syntax.Stmt) {
	dir := w.dir
	for _, statement := range statements {
		syntax.Walk(statement, w.visit)
	}
	w.dir = dir
}

func (w *walker) add(statement *syntax.Stmt) {
	call := Call{Dir: w.dir, IsPiped: w.piped[statement], IsGuarded: w.guarded[statement] || w.mayHaveEnded}
	for _, redirect := range statement.Redirs {
		if redirect.Hdoc == nil && redirect.Op != syntax.DplOut && redirect.Op != syntax.DplIn {
			call.Files = append(call.Files, w.text(redirect.Word.Parts))
		}
	}
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		for _, assignment := range command.Assigns {
			call.Variables = append(call.Variables, assignment.Name.Value)
		}
		for _, word := range command.Args {
			call.Words = append(call.Words, w.text(word.Parts))
		}
	case *syntax.ForClause:
		call.Words = w.loopWords(command)
	case *syntax.TestClause:
		call.Words = w.testWords(command)
	}
	if len(call.Words)+len(call.Files) > 0 {
		w.calls = append(w.calls, withInner(call)...)
	}
	w.mayHaveEnded = w.mayHaveEnded || (call.Program() == "exit" && !slices.Equal(call.Words, []string{"exit", "1"}))
	if program := call.Program(); program == "cd" || program == "pushd" || program == "popd" {
		w.dir = Unknown
		if last := call.Words[len(call.Words)-1]; len(call.Words) > 1 && last != "-" {
			w.dir = call.Path(last)
		}
	}
}

// loopWords returns the head of a loop as the words of a call, since those may name files.
func (w *walker) loopWords(loop *syntax.ForClause) []string {
	words := []string{"for"}
	if list, isList := loop.Loop.(*syntax.WordIter); isList {
		for _, item := range list.Items {
			words = append(words, w.text(item.Parts))
		}
	}
	return words
}

// testWords returns the operands of [[ ]] as the words of a call of test.
func (w *walker) testWords(clause *syntax.TestClause) []string {
	words := []string{"test"}
	syntax.Walk(clause, func(node syntax.Node) (enter bool) {
		word, isWord := node.(*syntax.Word)
		if isWord {
			words = append(words, w.text(word.Parts))
		}
		return !isWord
	})
	return words
}

func (w *walker) text(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(w.text(part.Parts))
		case *syntax.ParamExp:
			text.WriteString(w.variable(part))
		default:
			text.WriteString(Unknown)
		}
	}
	return text.String()
}

func (w *walker) variable(use *syntax.ParamExp) string {
	switch {
	case use.Param == nil || use.Exp != nil || use.Repl != nil || use.Slice != nil || use.Length:
		return Unknown
	case use.Param.Value == "PWD":
		return w.dir
	case use.Param.Value == "HOME":
		return "~"
	}
	return Unknown
}
