package generated

// Project is a small Ansible project, with the machines that it is for.
type Project struct {
	Seed      uint64
	Hosts     []*Host
	Variables []Variable
	Plays     []*Play
}

// Host is a host of the inventory. Its local facts are text.
type Host struct {
	Name   string
	Groups []string
	Facts  []Fact
}

// Fact is one entry of ansible_local.site.
type Fact struct{ Name, Value string }

// Variable is one definition of a name.
type Variable struct {
	Name  string
	Value Value
	// Source and Owner say where a variable of Project.Variables is written. The
	// owner is a host or a group. Other variables lie with their play or task.
	Source Source
	Owner  string
}

// Source is a place for variables outside the plays.
type Source int

// The sources.
const (
	InventoryHost Source = iota
	InventoryGroup
	HostVars
	GroupVars
	ExtraVars
)

// Value is what a variable is set to.
type Value struct {
	Kind ValueKind
	Text string
}

// ValueKind says how the text of a Value is written.
type ValueKind int

// The kinds of value.
const (
	// Text is a string, which may be a template.
	Text ValueKind = iota
	// Number is an integer.
	Number
	// List holds the words of the text.
	List
	// Unsafe is a string that must not be rendered.
	Unsafe
	// Vaulted is an encrypted string.
	Vaulted
	// TemplateFile is a template lookup of a file that holds the text.
	TemplateFile
)

// Play is a play. Serial is zero for a single batch.
type Play struct {
	Pattern     string
	Serial      int
	Sorted      bool
	GatherFacts bool
	Variables   []Variable
	Tasks       []*Task
	Handlers    []*Task
}

// Task is an action with its keywords. Its ID is part of its name, and of the names of its files.
type Task struct {
	ID            int
	Action        Action
	When          string
	Loop          string
	DelegateTo    string
	DelegateFacts bool
	RunOnce       bool
	Register      string
	// Notify is the ID of a handler, or zero.
	Notify int
}

// Action is what a task does. It is a pointer to one of the types below.
type Action interface {
	// render adds the action to a task's YAML, and any files that it needs to the project.
	render(r *renderer, t *Task, into *mapping)
}

// Record writes what a host sees to a file of its own, unless that file exists.
type Record struct {
	Lines []Line
	// FromFile is set if the lines are in a template file, and not in the task.
	FromFile bool
	// FirstRunOnly is set if a later run may write the file where the first did not.
	FirstRunOnly bool
}

// Line is a template in a record. Its label names the way in which it reads.
type Line struct{ Label, Template string }

// SetFact sets one variable.
type SetFact struct{ Name, Template string }

// Echo runs a command that prints a template's value.
type Echo struct{ Template string }

// NameMachine runs a command that prints the name of the agent that runs it.
// Where there is no agent, it prints the host that the task is meant for.
type NameMachine struct{}

// Fail fails. Unless it is Rescued, that ends the host's run.
type Fail struct {
	ByCommand bool
	Rescued   bool
}

// Setup gathers the local facts of the host that the task runs on.
type Setup struct{}

// GroupBy puts each host in the group that a template names.
type GroupBy struct{ Key string }

// FlushHandlers runs the handlers that have been notified.
type FlushHandlers struct{}

// IncludeVars reads one of its files. Selector is a template that gives the file's
// key, and is empty if there is only one.
type IncludeVars struct {
	Selector string
	Files    []*VarsFile
}

// VarsFile is a file of variables.
type VarsFile struct {
	Key       string
	Variables []Variable
}

// IncludeTasks runs one of its files, which it chooses as IncludeVars does.
type IncludeTasks struct {
	Selector string
	Files    []*TasksFile
}

// TasksFile is a file of tasks.
type TasksFile struct {
	Key   string
	Tasks []*Task
}

// IncludeRole runs a role that is the task's alone.
type IncludeRole struct {
	Defaults []Variable
	Tasks    []*Task
}

// Block is a block.
type Block struct{ Tasks, Rescue, Always []*Task }

// children returns the lists of tasks that stand directly within a task.
func (t *Task) children() []*[]*Task {
	switch action := t.Action.(type) {
	case *Block:
		return []*[]*Task{&action.Tasks, &action.Rescue, &action.Always}
	case *IncludeRole:
		return []*[]*Task{&action.Tasks}
	case *IncludeTasks:
		var lists []*[]*Task
		for _, file := range action.Files {
			lists = append(lists, &file.Tasks)
		}
		return lists
	}
	return nil
}

// taskLists returns every list of tasks in a project, the outer ones first.
func (p *Project) taskLists() []*[]*Task {
	var lists []*[]*Task
	for _, play := range p.Plays {
		lists = append(lists, &play.Tasks, &play.Handlers)
	}
	for i := 0; i < len(lists); i++ {
		for _, task := range *lists[i] {
			lists = append(lists, task.children()...)
		}
	}
	return lists
}

// tasks returns every task and handler of a project, the outer ones first.
func (p *Project) tasks() []*Task {
	var tasks []*Task
	for _, list := range p.taskLists() {
		tasks = append(tasks, *list...)
	}
	return tasks
}
