package control

import (
	"context"
	"os"
	"strings"

	"krikri/internal/project"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
)

// Machine is the control machine, as one run sees it. Each field but Tree may be left out.
type Machine struct {
	// Tree is this machine's files, with the release among them.
	Tree *project.Tree
	// Link is nil if this machine is the control machine.
	Link Link
	// Env lies over the control machine's environment.
	Env map[string]string
	// Deadline returns the context that ends what is performed for the current task.
	Deadline func() context.Context
	// Name is the control machine's host name, if that is another machine.
	Name string
	// IsOwn is set if the host is its own control machine, so that the publisher's paths
	// mean nothing to it.
	IsOwn bool
	// ShowsCopy is set if playbooks know the project by the paths of this host's copy.
	// Otherwise they know it by the control machine's, as every machine of the run then does.
	ShowsCopy bool
	// Root is the Tree.Root of the control machine, if that is an enrolled host.
	Root string
	// Passwords lists the vault passwords' files, which no query reads.
	Passwords []string
}

// This returns the machine on which the program runs, with no release.
func This() *Machine { return &Machine{Tree: &project.Tree{}} }

// Hostname returns the control machine's name.
func (m *Machine) Hostname() string {
	if m.Name != "" {
		return m.Name
	}
	name, _ := os.Hostname() // empty if the system has none
	return name
}

// Ask returns the answer to a query whose paths are this machine's.
func (m *Machine) Ask(q Query, here Perform) *Answer {
	if m.Link == nil {
		return here(m.Context())
	}
	q.Details, _ = m.Published(q.Details).(*value.Dict)
	q.Text = m.publishedText(q.Text)
	q.At.File = m.publishedText(q.At.File)
	return m.Link.Ask(q, here)
}

// Context returns the context of the current task.
func (m *Machine) Context() context.Context {
	if m.Deadline == nil {
		return context.Background()
	}
	return m.Deadline()
}

// Published returns the query with the publisher's path in place of each path under a release's root.
func (q Query) Published(root string) Query {
	details, _ := MovePaths(q.Details, root, "").(*value.Dict)
	q.Details = details
	q.Text = moveText(q.Text, root, "")
	q.At.File = moveText(q.At.File, root, "")
	return q
}

// Getenv returns an environment variable of the control machine.
func (m *Machine) Getenv(name string) (text string, isSet, secret bool, err error) {
	if text, isSet := m.Env[name]; isSet {
		return text, true, !IsPlainVariable(name), nil
	}
	answer := m.Ask(Query{Kind: Variable, Text: name}, func(context.Context) *Answer {
		text, isSet := os.LookupEnv(name)
		return &Answer{Data: []byte(text), Missing: !isSet}
	})
	return string(answer.Data), !answer.Missing, answer.Secret, answer.Failure()
}

// GetenvHere returns a variable of this machine, for what is performed here.
func (m *Machine) GetenvHere(name string) (text string, isSet bool) {
	if text, isSet := m.Env[name]; isSet {
		return text, true
	}
	return os.LookupEnv(name)
}

// ExpandUser replaces a leading ~ or ~user by a home folder of the control machine.
func (m *Machine) ExpandUser(path string) (string, error) {
	if !strings.HasPrefix(path, "~") {
		return path, nil
	}
	if m.Link == nil || m.Link.Holds(Home, path) {
		return ospath.ExpandUser(path), nil
	}
	start, rest, hasRest := strings.Cut(path, "/")
	answer := m.Ask(Query{Kind: Home, Text: start}, func(context.Context) *Answer {
		return &Answer{Data: []byte(ospath.ExpandUser(start))}
	})
	if !hasRest {
		return string(answer.Data), answer.Failure()
	}
	return strings.TrimSuffix(string(answer.Data), "/") + "/" + rest, answer.Failure()
}

// Failure returns the answer's error, or nil.
func (a *Answer) Failure() error {
	if a.Err == nil {
		return nil
	}
	// Callers add to an error, and an answer may serve again.
	return new(*a.Err)
}
