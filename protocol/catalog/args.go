package catalog

import (
	"strings"

	"krikri/internal/value"
)

// Answer is yes, no, or not known yet.
type Answer uint8

// The answers. Their order makes min the "and" of two, and max the "or".
const (
	No Answer = iota
	Maybe
	Yes
)

// AnswerOf returns Yes or No.
func AnswerOf(holds bool) Answer {
	if holds {
		return Yes
	}
	return No
}

func (a Answer) not() Answer { return Yes - a }

// Args is a task's arguments, as far as they are known.
type Args interface {
	// Test answers whether holds is true of an argument's value. It passes None for
	// an argument that is not given, and answers Maybe for one that is not known yet.
	Test(name string, holds func(value.Value) bool) Answer
}

// Rendered returns arguments that are known in full. It does not allocate.
func Rendered(args *value.Dict) Args { return rendered{args} }

type rendered struct{ args *value.Dict }

func (r rendered) Test(name string, holds func(value.Value) bool) Answer {
	v, _ := r.args.Get(name)
	return AnswerOf(holds(v))
}

// A condition is a trait that depends on a task's arguments.
type condition func(Args) Answer

func (c condition) answer(args Args) Answer {
	if c == nil {
		return No
	}
	return c(args)
}

func always(Args) Answer { return Yes }

func unlessRemote(args Args) Answer { return args.Test("remote_src", isTrue).not() }

// unlessRemoteByDefault is unlessRemote for a module whose remote_src is true unless it is given.
func unlessRemoteByDefault(args Args) Answer {
	return args.Test("remote_src", isTrueByDefault).not()
}

// unlessRemoteOrUncopied also knows the option copy, which is the opposite of remote_src.
func unlessRemoteOrUncopied(args Args) Answer {
	return min(unlessRemote(args), args.Test("copy", isTrueByDefault))
}

func ifMultipartForm(args Args) Answer {
	isMultipart := func(v value.Value) bool { return value.Text(v) == "form-multipart" }
	return min(unlessRemote(args), args.Test("body_format", isMultipart))
}

func ifRemoteByDefault(args Args) Answer { return args.Test("remote_src", isTrueByDefault) }

func ifPullMode(args Args) Answer {
	return args.Test("mode", func(v value.Value) bool { return value.Text(v) == "pull" })
}

func ifPushedFromHere(args Args) Answer {
	elsewhere := args.Test("src", func(v value.Value) bool { return NamesHost(value.Text(v)) })
	return max(ifPullMode(args), elsewhere).not()
}

func ifRemote(args Args) Answer { return args.Test("remote_src", isTrue) }

func unlessRecursive(args Args) Answer { return args.Test("recurse", isTrue).not() }

func unlessLinksAreFollowed(args Args) Answer {
	return args.Test("local_follow", isTrueByDefault).not()
}

func unlessLinksAreCopied(args Args) Answer { return args.Test("copy_links", isTrue).not() }

// ifOnlyAsks holds for a request that changes nothing at the server.
func ifOnlyAsks(args Args) Answer {
	return args.Test("method", func(v value.Value) bool {
		method := strings.ToUpper(value.Text(v))
		return value.IsNone(v) || method == "GET" || method == "HEAD"
	})
}

// ifPreparesPlace holds for a file task that makes a folder, or sets the attributes of what is there.
func ifPreparesPlace(args Args) Answer {
	return args.Test("state", func(v value.Value) bool {
		return value.IsNone(v) || value.Text(v) == "directory" || value.Text(v) == "file"
	})
}

func unlessTimed(args Args) Answer {
	return min(args.Test("seconds", value.IsNone), args.Test("minutes", value.IsNone))
}

func ifTouchedNow(args Args) Answer {
	isTouch := func(v value.Value) bool { return value.Text(v) == "touch" }
	return min(args.Test("state", isTouch), args.Test("modification_time", value.IsNone))
}

// isTrue reads a boolean as Ansible's actions do: what is not true is false.
func isTrue(v value.Value) bool {
	truth, _ := value.ParseBool(v)
	return truth
}

func isTrueByDefault(v value.Value) bool { return value.IsNone(v) || isTrue(v) }

// NamesHost reports whether a path has rsync's form HOST:PATH.
func NamesHost(path string) bool {
	host, _, found := strings.Cut(path, ":")
	return found && !strings.Contains(host, "/")
}
