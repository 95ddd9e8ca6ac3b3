package control

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// Kind is the kind of thing that a query wants. Its text is part of a stored key.
type Kind string

// The kinds of query.
const (
	// Variable wants an environment variable.
	Variable Kind = "variable"
	// Home wants the folder that "~" or "~user" stands for.
	Home Kind = "home folder"
	// Status wants to know what is at a path.
	Status Kind = "path"
	// Listing wants the names in a folder.
	Listing Kind = "folder"
	// Content wants what a file holds.
	Content Kind = "file"
	// Vaulted wants to know whether a file is vaulted, which takes no password and tells no secret.
	Vaulted Kind = "vault header"
	// RealPath wants a path with its links followed.
	RealPath Kind = "real path"
	// Command wants the output of a shell command.
	Command Kind = "command"
	// URL wants what a URL holds.
	URL Kind = "URL"
	// Lookup wants the result of a whole lookup, such as one that is written in Python.
	Lookup Kind = "lookup"
)

// Acts reports whether performing a query of this kind may change something, or give
// another answer each time.
func (k Kind) Acts() bool { return k == Command || k == URL || k == Lookup }

// NamesPath reports whether the text of such a query is a path.
func (k Kind) NamesPath() bool {
	return k == Status || k == Listing || k == Content || k == Vaulted || k == RealPath
}

// Query is one thing that a run wants from the control machine.
type Query struct {
	Kind Kind `cbor:"1,keyasint,omitempty"`
	// Text is the name, path, command or URL.
	Text string `cbor:"2,keyasint,omitempty"`
	// Details holds all else on which the answer rests, such as a lookup's terms and options.
	Details *value.Dict `cbor:"3,keyasint,omitempty"`

	// The rest tells the answers to one key apart, and does not travel. Sees returns the
	// digest of a variable that a Lookup can read. At is where the template stands that asks,
	// and Rendering is the same for all that it asks while it is rendered once.
	Sees      func(variable string) string `cbor:"-"`
	At        diag.Pos                     `cbor:"-"`
	Rendering int                          `cbor:"-"`
}

// PasswordLookup is the text of the query for a password, and PasswordFile the detail that
// holds the path of its file.
const (
	PasswordLookup = "the password lookup"
	PasswordFile   = "file"
)

// CommandFolder is the detail that holds the folder in which a command runs.
const CommandFolder = "folder"

// Folder returns the folder in which a command runs.
func (q Query) Folder() string {
	folder, _ := q.Details.Get(CommandFolder)
	return value.Text(folder)
}

// MayActOnHost reports whether a host performs the query itself, if the publisher could not.
func (q Query) MayActOnHost() bool {
	return q.Kind == URL || (q.Kind == Lookup && q.Text != PasswordLookup)
}

// Key returns a name for the query. It is a digest, because a command can hold a secret.
func (q Query) Key() string {
	details := maps.Collect(q.Details.Named())
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q", q.Kind, q.Text)
	for _, name := range slices.Sorted(maps.Keys(details)) {
		fmt.Fprintf(digest, " %q=%q", name, value.Repr(details[name]))
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// Fitting returns those of some answers to the query's key that were made with the variables
// which the query sees.
func (q Query) Fitting(answers []*Answer) []*Answer {
	return slices.DeleteFunc(slices.Clone(answers), func(answer *Answer) bool {
		for variable, digest := range answer.Saw {
			if q.Sees == nil || q.Sees(variable) != digest {
				return true
			}
		}
		return false
	})
}

// Answer is what the control machine has for a query.
type Answer struct {
	// Data is the variable, the path, the content or the output.
	Data []byte `cbor:"1,keyasint,omitempty"`
	// Names answers a Listing, and Items a Lookup.
	Names []string  `cbor:"2,keyasint,omitempty"`
	Items value.Box `cbor:"3,keyasint,omitzero"`
	// Entry answers a Status. If it is a link, Target is what that leads to, or nil. Beside
	// an error, Entry describes a file that is too large to send.
	Entry  *Entry `cbor:"4,keyasint,omitempty"`
	Target *Entry `cbor:"5,keyasint,omitempty"`
	// Missing is set if the variable, the file or the folder does not exist.
	Missing bool `cbor:"6,keyasint,omitempty"`
	// Err is raised where a run asks the query.
	Err    *diag.Error `cbor:"7,keyasint,omitempty"`
	Secret bool        `cbor:"8,keyasint,omitempty"`
	// Vaulted is set if Data is the plain text of a vaulted file. It also answers a query of that kind.
	Vaulted bool `cbor:"9,keyasint,omitempty"`
	// Saw holds the digest of each variable that a Lookup has read. The answer holds only
	// where they are the same.
	Saw map[string]string `cbor:"11,keyasint,omitempty"`
	// SawSecrets names those of them that are secret. It does not leave the process that has answered.
	SawSecrets []string `cbor:"-"`
	// For, In and At are set if the query acts, and so is performed for each inventory name,
	// in each task and at each place that asks it.
	For string   `cbor:"12,keyasint,omitempty"`
	In  diag.Pos `cbor:"15,keyasint,omitzero"`
	At  diag.Pos `cbor:"13,keyasint,omitzero"`
	// Varies is set in place of an answer, if each performance gives another and only a run
	// can tell how many it takes.
	Varies bool `cbor:"16,keyasint,omitempty"`
	// Lacks is set for a private file of the project, which the control machine was not
	// given and so has not changed.
	Lacks bool `cbor:"14,keyasint,omitempty"`
	// Label says what was asked, for people. It holds no secret.
	Label string `cbor:"10,keyasint,omitempty"`
}

// Repeats reports whether another answer to the same query adds nothing to this one.
func (a *Answer) Repeats(other *Answer) bool {
	return a.For == other.For && a.In == other.In && a.At == other.At && a.Says(other)
}

// Says reports whether another answer to the same query says what this one does.
func (a *Answer) Says(other *Answer) bool {
	sameItems := a.Items.IsZero() == other.Items.IsZero() && (a.Items.IsZero() || value.Equal(a.Items.Value, other.Items.Value))
	return a.Varies == other.Varies && bytes.Equal(a.Data, other.Data) && sameItems && maps.Equal(a.Saw, other.Saw)
}

// Failure returns the answer that raises err.
func Failure(err error) *Answer { return &Answer{Err: diag.From(err)} }

// Withheld returns the answer that says why a run cannot have what it asks for.
func Withheld(format string, args ...any) *Answer {
	return &Answer{Err: diag.Errorf(diag.Pos{}, format, args...).Of(diag.Withheld)}
}

// MaxAnswer is the size of the largest content or output that goes to another machine.
const MaxAnswer = 8 << 20

// Perform answers one query on this machine. A failure is part of the answer.
type Perform func(ctx context.Context) *Answer

// Link leads to the control machine.
type Link interface {
	// Holds reports whether this machine has the control machine's answer to a query about
	// an absolute path. The kind is Lookup for the file of a password, and Home for a path
	// that starts with a tilde.
	Holds(kind Kind, path string) bool
	// Ask returns the answer to a query. It calls here if this machine is to answer.
	Ask(q Query, here Perform) *Answer
}

// ForAnother returns an answer as it may go to another machine, which is marked as
// secret unless it is sure to be harmless.
func ForAnother(q Query, answer *Answer) *Answer {
	if len(answer.Data) > MaxAnswer {
		return tooLarge(q.Kind)
	}
	marked := *answer
	isHarmless := answer.Missing || answer.Err != nil
	switch q.Kind {
	case Variable:
		isHarmless = isHarmless || IsPlainVariable(q.Text)
	case Home, Status, Listing, RealPath:
		isHarmless = true
	case Content, Command, URL, Lookup:
	}
	marked.Secret = answer.Secret || !isHarmless
	return &marked
}

// plainVariables names the environment variables that say who and where a person is, and hold no secret.
var plainVariables = []string{"HOME", "USER", "LOGNAME", "SUDO_USER", "HOSTNAME", "PWD", "SHELL", "PATH", "LANG", "LC_ALL", "TERM", "TZ", "TMPDIR"}

// IsPlainVariable reports whether an environment variable of that name holds no secret.
func IsPlainVariable(name string) bool { return slices.Contains(plainVariables, name) }

func tooLarge(kind Kind) *Answer {
	return Withheld("cannot send what this %s gives: it is over %d MiB. Put it in a file, and use copy", kind, MaxAnswer>>20)
}

// Unanswerable is the error for a query that the publisher could not work out.
func Unanswerable(kind Kind, at diag.Pos) *diag.Error {
	err := diag.Errorf(at, "cannot ask the control machine for this %s: it rests on facts or results, so it is not known at publish", kind).
		Of(diag.Withheld)
	if kind == Variable {
		return err.WithHelp("Write its name from literals and inventory variables, send it with --env NAME,\n" +
			"or publish with --localhost each, so that each host reads its own environment.")
	}
	return err.WithHelp("Write it from literals and inventory variables. Or publish with --localhost HOST, so that one host answers\n" +
		"in each run, or with --localhost each, so that each host answers for itself.")
}
