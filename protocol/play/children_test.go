package play_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

func tasks(ids ...int) []*play.Task {
	var list []*play.Task
	for _, id := range ids {
		list = append(list, &play.Task{ID: id})
	}
	return list
}

func newPlay() *play.Play {
	role := &play.Role{
		Dependencies: tasks(20),
		Checks:       map[string]*play.Task{"main": {ID: 21}},
		Parts:        map[string]string{"tasks/main": "main", "tasks/other": "other", "handlers/main": "handlers", "vars/main": ""},
	}
	return &play.Play{
		Root:     &play.Task{Kind: play.Block, ID: 1, Body: tasks(2)},
		Handlers: tasks(3),
		Units: play.Units{
			Roles: map[string]*play.Role{"web": role},
			TaskFiles: map[string]*play.TaskFile{
				"a":        {Tasks: tasks(10, 11)},
				"b":        {Tasks: tasks(12)},
				"main":     {Tasks: tasks(22)},
				"other":    {Tasks: tasks(23)},
				"handlers": {Tasks: tasks(24)},
			},
		},
	}
}

// children describes each child of a task, by every file or role that it can bring in.
func children(p *play.Play, task *play.Task) []string {
	sections := []string{"body", "rescue", "always", "file", "dependency", "role", "handler"}
	var all []string
	for _, parent := range p.Parents(task) {
		for section, list := range p.Children(parent) {
			for _, child := range list {
				if text := fmt.Sprint(sections[section], " ", child.ID); !slices.Contains(all, text) {
					all = append(all, text)
				}
			}
		}
	}
	return all
}

func TestTheChildrenOfEachKindOfTask(t *testing.T) {
	p := newPlay()
	importRole := func(use play.RoleUse) *play.Task { return &play.Task{Kind: play.ImportRole, Role: &use} }
	includeRole := func(from value.Value) *play.Task {
		return &play.Task{
			Kind:    play.IncludeRole,
			Args:    value.NewDict().Set("tasks_from", from),
			Role:    &play.RoleUse{},
			Include: &play.Include{Choices: map[string]string{"web": "web"}},
		}
	}
	for name, c := range map[string]struct {
		task *play.Task
		want []string
	}{
		"a module": {&play.Task{}, nil},
		"the root": {p.Root, []string{"body 2", "handler 3"}},
		"a block": {
			&play.Task{Kind: play.Block, Body: tasks(4), Rescue: tasks(5), Always: tasks(6)},
			[]string{"body 4", "rescue 5", "always 6"},
		},
		"import_tasks": {&play.Task{Kind: play.ImportTasks, Unit: "a"}, []string{"file 10", "file 11"}},
		"include_tasks": {
			&play.Task{Kind: play.IncludeTasks, Include: &play.Include{Choices: map[string]string{"/b.yml": "b", "/a.yml": "a"}}},
			[]string{"file 10", "file 11", "file 12"},
		},
		"a role": {
			importRole(play.RoleUse{Role: "web"}),
			[]string{"dependency 20", "role 21", "role 22", "handler 24"},
		},
		"a role that is not validated": {
			importRole(play.RoleUse{Role: "web", Unchecked: true}),
			[]string{"dependency 20", "role 22", "handler 24"},
		},
		"include_role with tasks_from": {
			includeRole(value.Str("other")),
			[]string{"dependency 20", "role 23", "handler 24"},
		},
		"include_role with a template in tasks_from": {
			includeRole(value.Trusted("{{ part }}", diag.Pos{File: "site.yml"})),
			[]string{"dependency 20", "handler 24", "role 21", "role 22", "role 23"},
		},
	} {
		if diff := cmp.Diff(c.want, children(p, c.task)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWalkVisitsEveryTaskOnce(t *testing.T) {
	var ids []int
	newPlay().Walk(func(task *play.Task) { ids = append(ids, task.ID) })
	slices.Sort(ids)
	if diff := cmp.Diff([]int{1, 2, 3, 10, 11, 12, 20, 21, 22, 23, 24}, ids); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
