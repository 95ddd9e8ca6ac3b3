// Package syntax turns Jinja text into trees. Tags are found and trimmed here,
// gonja scans what is within them, and a recursive-descent parser builds the
// nodes. Error messages are Jinja's.
package syntax

import "krikri/internal/value"

// Template is a parsed template.
type Template struct {
	Body []Stmt
	// Blocks holds every {% block %}, at any depth, by name.
	Blocks map[string]*Block
	// Plugins lists each use of a filter or test.
	Plugins []PluginUse
	// Lines holds the line on which each statement starts, but for plain text.
	Lines map[Stmt]int
	// Mutates tells that a method which changes a list or dict is named.
	Mutates bool
}

// PluginUse is one mention of a filter or test.
type PluginUse struct {
	Name string
	Test bool
	// Guarded is set under a condition, where an unknown name fails only if reached.
	Guarded bool
	Line    int
}

// Expr is a node that has a value.
type Expr interface{ expr() }

// Stmt is a node that writes output or binds names.
type Stmt interface{ stmt() }

// The expressions.
type (
	// Const is a literal scalar.
	Const struct{ Value value.Value }
	// Name reads a variable.
	Name struct{ ID string }
	// List is a list or tuple display.
	List struct {
		Items []Expr
		Tuple bool
	}
	// Dict is a dict display.
	Dict struct{ Keys, Values []Expr }
	// Attr is Of.Name.
	Attr struct {
		Of   Expr
		Name string
	}
	// Index is Of[Key].
	Index struct{ Of, Key Expr }
	// Slice is Of[Start:Stop:Step]; any bound may be nil.
	Slice struct{ Of, Start, Stop, Step Expr }
	// Unary is "-", "+" or "not" before an operand.
	Unary struct {
		Op string
		Of Expr
	}
	// Binary is arithmetic, "and" or "or".
	Binary struct {
		Op          string
		Left, Right Expr
	}
	// Concat joins its parts as text.
	Concat struct{ Parts []Expr }
	// Compare is a chain of comparisons: Ops[i] stands between Operands i and i+1.
	Compare struct {
		Operands []Expr
		Ops      []string
	}
	// Cond is an inline if; Else may be nil.
	Cond struct {
		Then, If, Else Expr
		Line           int
	}
	// Call calls a function, method or macro.
	Call struct {
		Func Expr
		Args
	}
	// Apply applies a filter or test. In is nil for the body of a block that is filtered.
	Apply struct {
		In   Expr
		Name string
		Test bool
		Args
	}
)

// Args are the arguments of a call, filter or test.
type Args struct {
	Pos            []Expr
	Names          []string
	Named          []Expr
	Star, StarStar Expr
}

// The statements. A target is a Name, an Attr of a namespace, or a List of targets.
type (
	// Text is literal output.
	Text struct{ Value value.Value }
	// Print outputs a value.
	Print struct{ Expr Expr }
	// Do evaluates an expression for its effect.
	Do struct{ Expr Expr }
	// If chooses between two bodies; elif is an If within Else.
	If struct {
		Cond       Expr
		Then, Else []Stmt
	}
	// For is a loop; Cond may be nil.
	For struct {
		Target, In, Cond Expr
		Recursive        bool
		Body, Else       []Stmt
	}
	// Jump is break or continue.
	Jump struct{ Break bool }
	// Set binds a target.
	Set struct{ Target, Value Expr }
	// Capture renders its body, passes it through Filter if there is one, and
	// binds it to Target, or outputs it if there is none.
	Capture struct {
		Target, Filter Expr
		Body           []Stmt
	}
	// With runs its body in a scope of its own.
	With struct {
		Targets, Values []Expr
		Body            []Stmt
	}
	// Macro defines a macro. Defaults has a nil for each parameter without one.
	Macro struct {
		Name     string
		Params   []string
		Defaults []Expr
		Body     []Stmt
		// These tell which of its special names the body reads.
		Varargs, Kwargs, Caller bool
	}
	// CallBlock calls a macro with a body as its caller.
	CallBlock struct {
		Call   *Call
		Caller *Macro
	}
	// Block is a part that a child template may replace.
	Block struct {
		Name             string
		Scoped, Required bool
		Body             []Stmt
	}
	// Extends names the parent template.
	Extends struct{ File Expr }
	// Include outputs another template.
	Include struct {
		File                   Expr
		IgnoreMissing, Context bool
	}
	// Import binds another template as a whole to As, or its Names to Aliases.
	Import struct {
		File           Expr
		As             string
		Names, Aliases []string
		Context        bool
	}
)

func (*Const) expr()   {}
func (*Name) expr()    {}
func (*List) expr()    {}
func (*Dict) expr()    {}
func (*Attr) expr()    {}
func (*Index) expr()   {}
func (*Slice) expr()   {}
func (*Unary) expr()   {}
func (*Binary) expr()  {}
func (*Concat) expr()  {}
func (*Compare) expr() {}
func (*Cond) expr()    {}
func (*Call) expr()    {}
func (*Apply) expr()   {}

func (*Text) stmt()      {}
func (*Print) stmt()     {}
func (*Do) stmt()        {}
func (*If) stmt()        {}
func (*For) stmt()       {}
func (*Jump) stmt()      {}
func (*Set) stmt()       {}
func (*Capture) stmt()   {}
func (*With) stmt()      {}
func (*Macro) stmt()     {}
func (*CallBlock) stmt() {}
func (*Block) stmt()     {}
func (*Extends) stmt()   {}
func (*Include) stmt()   {}
func (*Import) stmt()    {}

// Operands returns the expressions directly within e. Some may be nil.
func Operands(e Expr) []Expr {
	switch e := e.(type) {
	case *List:
		return e.Items
	case *Dict:
		return append(e.Keys[:len(e.Keys):len(e.Keys)], e.Values...)
	case *Attr:
		return []Expr{e.Of}
	case *Index:
		return []Expr{e.Of, e.Key}
	case *Slice:
		return []Expr{e.Of, e.Start, e.Stop, e.Step}
	case *Unary:
		return []Expr{e.Of}
	case *Binary:
		return []Expr{e.Left, e.Right}
	case *Concat:
		return e.Parts
	case *Compare:
		return e.Operands
	case *Cond:
		return []Expr{e.If, e.Then, e.Else}
	case *Call:
		return e.after(e.Func)
	case *Apply:
		return e.after(e.In)
	}
	return nil
}

func (a *Args) after(first Expr) []Expr {
	return append(append([]Expr{first}, a.Pos...), append([]Expr{a.Star, a.StarStar}, a.Named...)...)
}

// WithOperands returns a copy of e with other operands, in the order of Operands.
func WithOperands(e Expr, with []Expr) Expr {
	switch e := e.(type) {
	case *List:
		return &List{Items: with, Tuple: e.Tuple}
	case *Dict:
		return &Dict{Keys: with[:len(e.Keys)], Values: with[len(e.Keys):]}
	case *Attr:
		return &Attr{Of: with[0], Name: e.Name}
	case *Index:
		return &Index{Of: with[0], Key: with[1]}
	case *Slice:
		return &Slice{Of: with[0], Start: with[1], Stop: with[2], Step: with[3]}
	case *Unary:
		return &Unary{Op: e.Op, Of: with[0]}
	case *Binary:
		return &Binary{Op: e.Op, Left: with[0], Right: with[1]}
	case *Concat:
		return &Concat{Parts: with}
	case *Compare:
		return &Compare{Operands: with, Ops: e.Ops}
	case *Cond:
		return &Cond{If: with[0], Then: with[1], Else: with[2], Line: e.Line}
	case *Call:
		return &Call{Func: with[0], Args: e.with(with[1:])}
	case *Apply:
		return &Apply{In: with[0], Name: e.Name, Test: e.Test, Args: e.with(with[1:])}
	}
	return e
}

func (a *Args) with(operands []Expr) Args {
	n := len(a.Pos)
	return Args{Pos: operands[:n], Star: operands[n], StarStar: operands[n+1], Names: a.Names, Named: operands[n+2:]}
}
