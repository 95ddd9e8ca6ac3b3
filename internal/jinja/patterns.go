package jinja

import (
	"slices"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// Wildcard stands, within the strings of a pattern, for text that cannot be
// known. A string of it alone stands for any value at all.
const Wildcard = '\x00'

// The bounds on one partial evaluation. What exceeds them is unknown.
const (
	maxPatterns     = 512
	maxPatternDepth = 100
	maxPatternSteps = 200_000
)

// Patterns returns every value that an expression may take. known gives all the
// stored values that a variable may have, or nil if it may have any. No lookup is
// run, but first_found yields the names that it would try. A path on which the
// expression is undefined adds no value.
func (e *Engine) Patterns(expr Expr, known func(name string) []value.Value) []value.Value {
	p := e.newPartial(known)
	return p.complete(p.eval(expr))
}

// PatternsOf is Patterns for a stored value, with all the templates within it.
func (e *Engine) PatternsOf(stored value.Value, known func(name string) []value.Value) []value.Value {
	p := e.newPartial(known)
	return p.complete(p.open(stored))
}

// options is the values that something may take. Its containers may still hold
// stored values, until they are complete.
type options = []value.Value

type partial struct {
	engine       *Engine
	known        func(string) []value.Value
	variables    map[string]options
	depth, steps int
	// world is nil unless Outcomes is evaluating.
	world *world
}

func (e *Engine) newPartial(known func(string) []value.Value) *partial {
	if e.quiet == nil {
		e.quiet = New(Config{})
		e.quiet.analyses = map[string]*Analysis{}
	}
	return &partial{engine: e.quiet, known: known, variables: map[string]options{}}
}

func anything() options { return options{value.Str(string(Wildcard))} }

func isAnything(v value.Value) bool { return v == anything()[0] }

func isVague(v value.Value) bool {
	return value.Contains(v, func(v value.Value) bool {
		if d, ok := v.(*value.Dict); ok {
			return slices.ContainsFunc(d.Keys(), isVague)
		}
		s, ok := v.(value.String)
		return ok && strings.ContainsRune(s.Text, Wildcard)
	})
}

// union drops repeated scalars, and gives up on too many values.
func union(sets ...options) (all options) {
	seen := map[value.Value]bool{}
	for _, v := range slices.Concat(sets...) {
		if !seen[v] {
			seen[v], all = true, append(all, v)
		}
	}
	if len(all) > maxPatterns {
		return anything()
	}
	return all
}

// bounded runs one level of the evaluation, if the bounds allow.
func (p *partial) bounded(run func() options) options {
	if p.steps++; p.depth >= maxPatternDepth || p.steps > maxPatternSteps {
		return anything()
	}
	p.depth++
	defer func() { p.depth-- }()
	return run()
}

func (p *partial) flatMap(values options, each func(value.Value) options) options {
	sets := make([]options, len(values))
	for i, v := range values {
		sets[i] = each(v)
	}
	return union(sets...)
}

// open resolves the outermost layer of a stored value.
func (p *partial) open(stored value.Value) options {
	switch v := stored.(type) {
	case value.String:
		if !v.IsTemplate() {
			return options{value.Str(v.Text)}
		}
		analysis, known := p.engine.analyses[v.Text]
		if !known {
			analysis, _ = Analyze(v.Text, false) // a template with a fault has no value
			p.engine.analyses[v.Text] = analysis
		}
		if analysis == nil {
			return nil
		}
		return p.eval(analysis.Output)
	case value.Secret:
		return p.open(v.Value)
	case value.Unavailable, value.Deferred, *foreign, *unrendered, nil:
		return anything()
	}
	return options{stored}
}

// complete resolves all that is within containers.
func (p *partial) complete(values options) options {
	return p.flatMap(values, func(v value.Value) options {
		if value.Inert(v) {
			return options{v}
		}
		return p.bounded(func() options { return p.completeOne(v) })
	})
}

func (p *partial) completeOne(v value.Value) (all options) {
	list, isList := py.Basic(v).(*value.List)
	dict, isDict := v.(*value.Dict)
	if !isList && !isDict {
		return options{py.Basic(v)}
	}
	var columns []options
	for _, item := range slices.Concat(list.Items(), dict.Values()) {
		column := p.complete(p.open(item))
		if len(column) == 0 {
			column = options{value.Omit}
		}
		columns = append(columns, column)
	}
	for _, row := range combinations(columns) {
		if isList {
			made := value.NewList(slices.DeleteFunc(row, value.IsOmit)...)
			made.Tuple, all = list.Tuple, append(all, made)
			continue
		}
		made := value.NewDict()
		for i, key := range dict.Keys() {
			if !value.IsOmit(row[i]) {
				made.SetKey(value.AsData(key), row[i])
			}
		}
		all = append(all, made)
	}
	return all
}

func countRows(columns []options) (rows, longest int) {
	rows = 1
	for _, column := range columns {
		rows, longest = min(rows*len(column), maxPatterns+1), max(longest, len(column))
	}
	return rows, longest
}

// combinations returns each way to take one value from every column. If those are
// too many, it returns only enough rows to show every value of every column.
func combinations(columns []options) (rows [][]value.Value) {
	count, longest := countRows(columns)
	exhaustive := count <= maxPatterns
	if !exhaustive {
		count = longest
	}
	for n := range count {
		row := make([]value.Value, len(columns))
		for i, column := range slices.Backward(columns) {
			if row[i] = column[n%len(column)]; exhaustive {
				n /= len(column)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (p *partial) variable(name string) options {
	if values, ok := p.variables[name]; ok {
		return values
	}
	// A variable that refers to itself finds this.
	p.variables[name] = anything()
	if name == "omit" {
		p.variables[name] = options{value.Omit}
	} else if name != "" && p.known != nil {
		if stored := p.known(name); stored != nil {
			p.variables[name] = p.flatMap(p.world.choose(stored), p.open)
		}
	}
	return p.variables[name]
}
