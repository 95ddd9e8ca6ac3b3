// Package sdk is what a module is written against, built in or not.
//
// A module is a struct of tagged parameters and one function:
//
//	type greetParams struct {
//		Path string `arg:"path,required,path" aliases:"dest" doc:"The file to write."`
//		Word string `arg:"word" default:"hello" choices:"hello,bye" doc:"What it says."`
//		sdk.FileAttrs
//	}
//
//	func greet() *sdk.Module {
//		return sdk.New(sdk.Spec{Name: "acme.tools.greet", Doc: "Writes a greeting.", Check: true},
//			func(t *sdk.Task, p *greetParams) (*sdk.Result, error) { ... })
//	}
//
// Validation, with Ansible's conversions and messages, the result's invocation,
// the masking of secrets and the reference page all derive from that struct.
//
// # Parameters
//
// A field's Go type gives the option's type: string, bool, int, int64, float64,
// *Dict, Value (raw), a struct (a dict with suboptions), or a slice of one of
// those. An option that is not set leaves its field zero; make the field a
// pointer to tell the two apart. An embedded struct lends its options.
//
// The arg tag holds the name, then any of these words:
//
//	required  the task must set it
//	path      expand ~ and $NAME in it, or in its elements
//	json      take a list or dict too, as JSON text
//	nolog     mask its value wherever it shows in the result
//	hidden    leave it out of the reference page
//	action    the task's action consumes it: leave it out of invocation and messages
//	internal  hidden and action together, for what an action adds
//	defaults  apply the suboptions' defaults even if it is not set
//
// The other tags are aliases, choices and default, whose lists are separated by
// commas; env, a variable that stands in for a missing option; and doc.
//
// # Changing the host
//
// A module calls [Task.WillChange] before its first change, unless it makes that
// change through [Task.Exec], [Task.WriteFile] or another helper that announces
// it. In check mode all of those fail, so a dry run cannot change anything by mistake.
package sdk

import (
	"reflect"
	"sync"
)

// Spec names a module and gives its traits and the rules between its options.
type Spec struct {
	Name string // in full, such as ansible.builtin.copy
	Doc  string // a sentence or two for the reference page
	// Also lists the module's other full names.
	Also     []string
	Check    bool // it predicts in check mode; otherwise it is skipped there
	Diff     bool // it returns a diff in diff mode
	Terminal bool // it runs programs on a real terminal
	Rules    Rules
}

// Rules relates options to each other, by their names.
type Rules struct {
	MutuallyExclusive [][]string
	RequiredTogether  [][]string
	RequiredOneOf     [][]string
	RequiredIf        []RequiredIf
	RequiredBy        []RequiredBy
}

// RequiredIf demands options when another has a certain value.
type RequiredIf struct {
	Option string
	Equals any // a string, bool or int
	Needs  []string
	Any    bool // one of Needs is enough
}

// RequiredBy demands options when another is set.
type RequiredBy struct {
	Option string
	Needs  []string
}

// Ruled is implemented by a struct of suboptions that has rules of its own.
type Ruled interface{ Rules() Rules }

// Module is a module, ready to be listed in a table. Making one costs next to
// nothing: its parameters are examined on first use.
type Module struct {
	Spec
	params  reflect.Type
	options func() ([]Option, error)
	run     func(t *Task, params reflect.Value) (*Result, error)
}

// New returns a module whose parameters are the struct P.
//
// run returns a result, or an error. A [*Failure] becomes the failed result that
// it describes; any other error is reported as Ansible reports an exception.
func New[P any](spec Spec, run func(t *Task, p *P) (*Result, error)) *Module {
	params := reflect.TypeFor[P]()
	return &Module{
		Spec:    spec,
		params:  params,
		options: sync.OnceValues(func() ([]Option, error) { return optionsOf(params, nil) }),
		run: func(t *Task, params reflect.Value) (*Result, error) {
			p, _ := reflect.TypeAssert[*P](params)
			return run(t, p)
		},
	}
}

// Describe returns the entry for a module whose work an action of the agent does
// through other modules. It gives the reference page its options.
func Describe[P any](spec Spec) *Module {
	return New(spec, func(*Task, *P) (*Result, error) {
		return nil, Failf("cannot run %q without its action, as in a background job", spec.Name)
	})
}

// Options describes the module's options, or tells what is wrong with its
// struct. The caller must not change them.
func (m *Module) Options() ([]Option, error) { return m.options() }
