package jinja

import (
	"cmp"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// accessed splits x.name, x[key] and x.get(key, ...) into x and the key.
func accessed(e Expr) (of, key Expr) {
	switch e := e.(type) {
	case *syntax.Attr:
		return e.Of, &syntax.Const{Value: value.Str(e.Name)}
	case *syntax.Index:
		return e.Of, e.Key
	case *syntax.Call:
		if method, ok := e.Func.(*syntax.Attr); ok && method.Name == "get" && len(e.Pos) > 0 {
			return method.Of, e.Pos[0]
		}
	}
	return nil, nil
}

// reworded gives what hostvars lacks the words that Ansible has for it. v was sought
// in container, which the expression of gave.
func reworded(v, container value.Value, of Expr) value.Value {
	m, missing := v.(*py.Marker)
	if !missing || v == container || m.Owner != "dict" || m.OfHost {
		return v
	}
	if outer, _ := accessed(of); isName(outer, "hostvars") {
		m.Owner = "HostVarsVars"
	} else if isName(of, "hostvars") {
		m.Msg = "hostvars[" + value.Repr(value.Str(m.Name)) + "]"
	}
	return m
}

// isDictMethod reports whether e names a method that reads a whole dict.
func isDictMethod(e Expr) bool {
	attr, ok := e.(*syntax.Attr)
	return ok && slices.Contains([]string{"items", "keys", "values", "copy", "get"}, attr.Name)
}

// isHostvars reports whether e is a dict of hosts' variables.
func isHostvars(e Expr) bool {
	if of, key := accessed(e); isName(of, "vars") {
		return constantText(key) == "hostvars"
	}
	return isName(e, "hostvars") || isName(e, "ansible_delegated_vars")
}

// peer notes e if it is a use of hostvars, and reports whether it was.
func (a *analyzer) peer(e Expr) bool {
	of, key := accessed(e)
	var name Expr
	if host, ok := a.host(of); ok {
		if !isDictMethod(e) {
			name = a.expr(key)
		}
		a.fallbacks(e)
		return a.notePeer(host, name)
	}
	if host, ok := a.host(e); ok {
		return a.notePeer(host, nil)
	}
	if isHostvars(e) {
		return a.notePeer(nil, nil)
	}
	apply, ok := e.(*syntax.Apply)
	if !ok {
		return false
	}
	if inner, ok := apply.In.(*syntax.Apply); ok && fqcn.Short(apply.Name) == "map" && slices.Contains(apply.Names, "attribute") {
		path := constantText(apply.Named[slices.Index(apply.Names, "attribute")])
		var first Expr
		if name, _, _ := strings.Cut(path, "."); name != "" {
			first = &syntax.Const{Value: value.Str(name)}
		}
		if a.extraction(inner, first) {
			a.each(apply.Named, a.expr)
			a.plugins(apply)
			return true
		}
	}
	return a.extraction(apply, nil)
}

// host returns the h of hostvars[h].
func (a *analyzer) host(e Expr) (Expr, bool) {
	of, key := accessed(e)
	if !isHostvars(of) || isDictMethod(e) {
		return nil, false
	}
	a.fallbacks(e)
	return a.expr(key), true
}

// fallbacks visits the default of a call of get.
func (a *analyzer) fallbacks(e Expr) {
	if call, ok := e.(*syntax.Call); ok {
		a.each(call.Pos[1:], a.expr)
	}
}

// extraction notes a use of the filter extract on hostvars, directly or through
// map. If it names no variable, then name is read from its results.
func (a *analyzer) extraction(e *syntax.Apply, name Expr) bool {
	args, mapped := e.Pos, fqcn.Short(e.Name) == "map"
	if mapped && len(args) > 0 && fqcn.Short(constantText(args[0])) == "extract" {
		args = args[1:]
	} else if fqcn.Short(e.Name) != "extract" {
		return false
	}
	if len(args) == 0 || !isHostvars(args[0]) {
		return false
	}
	a.plugins(e)
	host := a.expr(e.In)
	if mapped {
		host = anyItem(host)
	}
	if keys := a.each(slices.Concat(args[1:], e.Named), a.expr); len(keys) > 0 {
		if path, ok := keys[0].(*syntax.List); ok && len(path.Items) > 0 {
			keys = path.Items
		}
		name = keys[0]
	}
	return a.notePeer(host, name)
}

func (a *analyzer) notePeer(host, name Expr) bool {
	if host == nil {
		host = unknown()
	}
	addOnce(&a.Vars, "hostvars")
	a.Peers = append(a.Peers, PeerRead{Host: host, Var: constantText(name), Name: name})
	return true
}

// peerResult returns what stands for the read of hostvars that has just been noted.
func (a *analyzer) peerResult() Expr {
	result := unknown()
	if read := a.Peers[len(a.Peers)-1]; read.Name == nil {
		if a.wholeHosts == nil {
			a.wholeHosts = map[Expr]Expr{}
		}
		a.wholeHosts[result] = read.Host
	}
	return result
}

// noteNamesWithin notes the variable that e picks from a host's variables, if it does. Those
// have come to it by way of a local name, a loop or filters.
func (a *analyzer) noteNamesWithin(e Expr) {
	if len(a.wholeHosts) == 0 {
		return
	}
	of, key := accessed(e)
	if apply, isApplied := e.(*syntax.Apply); isApplied {
		of, key = apply.In, cmp.Or(selectedKey(apply), attributeOf(apply))
	}
	name, _, _ := strings.Cut(constantText(key), ".")
	if name == "" || isDictMethod(e) {
		return
	}
	if host := a.hostBehind(of); host != nil {
		a.notePeer(host, &syntax.Const{Value: value.Str(name)})
	}
}

// selectedKey returns the k of selectattr('key', 'eq', k), which picks one item of dict2items, or nil.
func selectedKey(e *syntax.Apply) Expr {
	if fqcn.Short(e.Name) != "selectattr" || len(e.Pos) != 3 || constantText(e.Pos[0]) != "key" {
		return nil
	}
	if !slices.Contains([]string{"eq", "equalto", "=="}, constantText(e.Pos[1])) {
		return nil
	}
	return e.Pos[2]
}

// attributeOf returns the attribute that a filter reads of each item, or nil.
func attributeOf(e *syntax.Apply) Expr {
	if at := slices.Index(e.Names, "attribute"); at >= 0 {
		return e.Named[at]
	}
	if slices.Contains([]string{"selectattr", "rejectattr", "groupby"}, fqcn.Short(e.Name)) && len(e.Pos) > 0 {
		return e.Pos[0]
	}
	return nil
}

// hostBehind returns the hosts whose variables e holds, or nil if it holds none or only one of them.
func (a *analyzer) hostBehind(e Expr) Expr {
	for e != nil {
		if host := a.wholeHosts[e]; host != nil {
			return host
		}
		of, key := accessed(e)
		switch apply, isApplied := e.(*syntax.Apply); {
		case isApplied && (fqcn.Short(apply.Name) != "map" || attributeOf(apply) == nil):
			e = apply.In
		case constantText(key) == "":
			e = of
		default:
			return nil
		}
	}
	return nil
}
