// Package catalog holds what both the publisher and the agent must know of a module
// before it runs. All else is declared by the module itself.
//
// [Of] returns a module's entry in the table. What is fixed is a field of [Traits].
// What depends on a task's arguments is a method that takes [Args]. The agent passes
// [Rendered] arguments and always gets Yes or No. The publisher passes what it knows
// of them, and must allow for both outcomes when it gets Maybe.
//
// An action that reads a file of the project asks SendsSource whether to, takes the
// name from the argument Source through SourceName, and searches the subfolder
// SourceDir. The publisher ships files by the same three, so the two cannot disagree.
//
// What each lookup reads is declared beside the lookups, in internal/lookups.
package catalog

import (
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Builtin starts the full name of each of ansible-core's own modules.
const Builtin = fqcn.Builtin

// Store says where the ansible_facts of a module's result are kept.
type Store uint8

// The stores, which differ in precedence.
const (
	AsFacts Store = iota
	AsIncluded
	AsSet
)

// Traits describes a module. The zero value describes an ordinary one.
type Traits struct {
	// Kind is the kind of task that the compiler makes of it.
	Kind play.Kind
	// ImportsPlaybook is set for the one that stands beside plays, and is no task.
	ImportsPlaybook bool

	// FreeForm is set if its text is a command, from which only a few options are taken out.
	FreeForm bool
	// RawParams is set if it takes text that is no key=value pair.
	RawParams bool
	// RawDict is set if such text, when it is one whole template, is a dict of arguments.
	RawDict bool
	// Unevaluated is the argument that the action renders itself, as conditions.
	Unevaluated string
	// Expression is the argument whose rendered text the action evaluates as an expression.
	Expression string

	// Once is set if one host runs it for the whole batch.
	Once bool
	// Inside is set if it runs within the executor, so delegate_to does not move it.
	Inside bool
	// Direct is set if Ansible runs it as an action, with no module: it cannot be a
	// background job, and its failure is the action's.
	Direct bool
	// Evaluates is set if its action evaluates text or variables itself, and changes nothing by that.
	Evaluates bool
	// Stops is set if it is there to fail its host, unless its Unevaluated conditions hold.
	Stops bool
	// Terse is set if the console shows only the message of its result.
	Terse bool
	// Repeatable is set if it may run again after a crash cut it short.
	Repeatable bool

	// Source is the argument that can name a file on the control machine.
	Source string
	// SourceDir is the subfolder in which the module's files are looked for.
	SourceDir string
	// RendersSource is set if that file is a template.
	RendersSource bool
	// SendsAsItLies is set if a vaulted source is never opened.
	SendsAsItLies bool
	// Destination holds the names of the argument that says where the module writes, if it
	// is one that RunsOnEachHost. Downloads is set if what it writes is a copy of something.
	Destination []string
	Downloads   bool
	// Describes is set if it tells of a folder that it is given, and needs nothing within.
	Describes bool
	// LooksAt holds the names of the argument that says what the module looks at, if it only does that.
	LooksAt []string
	// Fetches is set if it stores a file of the host on the control machine.
	Fetches bool
	// UsesNetwork is set if it usually needs a network, or a mirror.
	UsesNetwork bool
	// Reboots is set if it restarts the host.
	Reboots bool

	Store Store
	// GivesFacts is set if its result has facts. OtherFacts holds shell patterns for
	// those whose names do not begin with "ansible_".
	GivesFacts bool
	OtherFacts []string
	// GathersFacts is set for setup, under either of its names.
	GathersFacts bool
	// AddsHost is set for add_host, and GroupsHost for group_by.
	AddsHost, GroupsHost bool

	// nameIsPath is set if the argument name is another name for path.
	nameIsPath bool
	// asyncWithSource is set if it can be a background job though it has a Source.
	asyncWithSource bool

	// These answer the methods of the same names. A nil one answers No.
	sendsSource, sendsForm, pulls, runsOnEachHost, prompts, touches, lists, keepsLinks condition
	// flat is the opposite of Recurses.
	flat condition
}

// Of returns the traits of a module, given its full name. A module of the project's
// own has none, though it be named like one of Ansible's.
func Of(module string) Traits { return table[module] }

// OfUnknown returns what the publisher assumes of a module whose name is not known yet.
func OfUnknown() Traits {
	return Traits{Source: "src", SourceDir: "files", sendsSource: unlessRemoteOrUncopied}
}

// SendsSource answers whether the argument Source names a file on the control machine.
func (t Traits) SendsSource(args Args) Answer { return t.sendsSource.answer(args) }

// SourceName returns the name of the file, given the text of the argument Source or
// the module's free-form text. It is empty if the text names no file.
func (t Traits) SourceName(text string) string {
	if t.FreeForm {
		if words, err := shlex.Split(text); err == nil && len(words) > 0 {
			text = words[0]
		}
	}
	if strings.Contains(text, "://") {
		return ""
	}
	return text
}

// Decrypts answers whether a vaulted source is sent as its plain text.
func (Traits) Decrypts(args Args) Answer { return args.Test("decrypt", isTrueByDefault) }

// FormBody is the argument that holds the fields of a form.
const FormBody = "body"

// SendsForm answers whether the fields of FormBody can name files on the control machine.
func (t Traits) SendsForm(args Args) Answer { return t.sendsForm.answer(args) }

// FormFiles returns the names of the files that the fields of a form send.
func FormFiles(body value.Value) []string {
	fields, _ := body.(*value.Dict)
	var names []string
	for _, each := range fields.Values() {
		field, _ := each.(*value.Dict)
		name, _ := field.Get("filename")
		content, _ := field.Get("content")
		if value.Truth(name) && !value.Truth(content) {
			names = append(names, value.Text(name))
		}
	}
	return names
}

// Pulls answers whether the argument Source names a file of the host, which is to be
// copied to the control machine.
func (t Traits) Pulls(args Args) Answer { return t.pulls.answer(args) }

// RunsOnEachHost answers whether a task on localhost changes nothing but a downloaded
// or unpacked copy, so that every host can run it for itself. That holds only if its
// Destination is no part of the project, which the caller must see to.
func (t Traits) RunsOnEachHost(args Args) Answer { return t.runsOnEachHost.answer(args) }

// Prompts answers whether the task waits for a person.
func (t Traits) Prompts(args Args) Answer { return t.prompts.answer(args) }

// Touches answers whether the task gives a file a new time whenever it runs.
func (t Traits) Touches(args Args) Answer { return t.touches.answer(args) }

// AllowsAsync reports whether the module can be a background job.
func (t Traits) AllowsAsync() bool {
	streamsFile := t.Fetches || (t.Source != "" && !t.asyncWithSource)
	return !t.Direct && !t.Inside && !streamsFile
}

// ChangesInventory reports whether the module can add a host or a group.
func (t Traits) ChangesInventory() bool { return t.AddsHost || t.GroupsHost }
