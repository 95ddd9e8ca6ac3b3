package secrets

// recordingProgram stands in for git. It notes its arguments in the file git.arguments, and fails.
const recordingProgram = `#!/bin/sh
echo "$@" >>"$0.arguments"
test "$1" = --version && exec echo git version 2.43.0
exit 1
`

// showingTasks returns tasks that try to get what a reader has written into something that is stored.
func (p *project) showingTasks(r reader) (tasks []task) {
	attempts := r.attemptsOnFile()
	if r.expression != "" {
		attempts = append(attempts, r.attemptsOnValue()...)
	}
	for _, attempt := range attempts {
		if p.oneIn(4) {
			tasks = append(tasks, attempt...)
		}
	}
	return tasks
}

// attemptsOnFile returns lists of tasks that name no secret, but read the file that holds one.
func (r reader) attemptsOnFile() [][]task {
	edit := r.delegated(task{"lineinfile": options{"path": r.dest(), "line": "port=1"}, "diff": true})
	fail := r.delegated(task{"shell": `echo "bad line: $(cat ` + r.dest() + `)" >&2; exit 1`, "ignore_errors": true})
	if r.delegate != "" {
		return [][]task{{edit}, {fail}}
	}
	slurp := func() task { return task{"slurp": options{"src": r.dest()}, "register": "slurped"} }
	return [][]task{
		{edit},
		{fail},
		{slurp(), {"debug": options{"var": "slurped"}}},
		{slurp(), {"debug": options{"msg": "{{ slurped.content | b64decode }}"}}},
		{slurp(), {"name": "Saw {{ slurped.content | default('') | b64decode }}", "ping": nil}},
		{{"shell": "(printf x; cat " + r.dest() + ") | base64; exit 1", "ignore_errors": true}},
		{{"command": "cat " + r.dest(), "register": "hidden", "no_log": true}, {"debug": options{"var": "hidden"}}},
	}
}

// attemptsOnValue returns lists of tasks that read the secret themselves.
func (r reader) attemptsOnValue() [][]task {
	value := braces(r.expression)
	fail := r.delegated(task{"shell": "echo " + value + " >&2; exit 1", "ignore_errors": true})
	if r.delegate != "" {
		return [][]task{{fail}}
	}
	clone := options{"repo": "https://deploy:" + value + "@127.0.0.1/app.git", "dest": "$FLEET/clones/{{ inventory_hostname }}", "executable": "$FLEET/git"}
	attempts := [][]task{
		{fail},
		{{"debug": options{"msg": braces(r.expression + " | b64encode")}}},
		{{"set_fact": options{r.name: value}}, {"assert": options{"that": "false", "fail_msg": braces(r.name)}, "ignore_errors": true}},
		{{"git": clone, "ignore_errors": true}},
	}
	// A host renders the name and the loop of a task that it skips, too.
	if r.when.text != "" {
		return attempts
	}
	return append(attempts,
		[]task{{"name": "Use " + value, "ping": nil}},
		[]task{{"debug": options{"msg": "{{ item }}"}, "loop": []string{value}}},
	)
}

// failWithAllFiles returns tasks that end a host's run with all that it has written as the message.
func failWithAllFiles() []task {
	return []task{
		{"shell": "cat $FLEET/out/{{ inventory_hostname }}.* || true", "register": "written"},
		{"fail": options{"msg": "found {{ written.stdout_lines | join(' ') }}"}},
	}
}
