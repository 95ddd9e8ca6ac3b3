package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
)

const scriptTimeout = 15 * time.Minute

func (r *reader) scriptOrigin() diag.Pos {
	return diag.Pos{File: fmt.Sprintf("<inventory script output from '%s'>", r.name)}
}

func (r *reader) deprecateInScript(format string, args ...any) {
	r.Warn(diag.Errorf(r.scriptOrigin(), format+" This feature will be removed from inventory plugin 'script' in ansible-core version 2.23.", args...).
		Of(diag.Deprecated))
}

// runScript returns the JSON object that the script prints.
func (r *reader) runScript(args ...string) (*value.Dict, error) {
	ctx, cancel := context.WithTimeout(context.Background(), scriptTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, r.name, args...)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("Inventory script did not finish within %v.", scriptTimeout)
	case exited:
		problem := diag.Errorf(diag.Pos{}, "Inventory script returned non-zero exit code %d.", exit.ExitCode())
		if stderr.Len() > 0 {
			problem.Help = "Standard error from inventory script:\n" + strings.TrimRight(stderr.String(), "\n")
		}
		return nil, problem
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("Failed to execute inventory script command '%s': %w", strings.Join(cmd.Args, " "), err)
	case stderr.Len() > 0:
		r.warn("%s", strings.TrimSpace(stderr.String()))
	}
	if args[0] == "--host" && len(bytes.TrimSpace(out)) == 0 {
		return nil, nil
	}
	if _, err := value.ParseJSON(string(out)); err != nil {
		return nil, fmt.Errorf("Unable to get JSON decoder for inventory script result: Value could not be parsed as JSON: %w", err)
	}
	doc, err := r.Loader.Parse(out, r.scriptOrigin().File)
	if err != nil {
		return nil, err
	}
	dict, ok := doc.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("Unable to get JSON decoder for inventory script result: Value is '%s' instead of 'dict'.", doc.Type())
	}
	return dict, nil
}

func (r *reader) readScript() error {
	groups, err := r.runScript("--list")
	if err != nil {
		return err
	}
	var listed []string
	for name, body := range groups.Named() {
		if name == "_meta" {
			continue
		}
		names, err := r.scriptGroup(r.addGroup(name), body)
		if err != nil {
			return err
		}
		listed = append(listed, names...)
	}
	meta, _ := groups.Get("_meta")
	metaDict, _ := meta.(*value.Dict)
	known, hasMeta := metaDict.Get("hostvars")
	hostVars, ok := known.(*value.Dict)
	if !hasMeta {
		r.deprecateInScript("Inventory scripts should always provide 'meta.hostvars'. " +
			"Host variables will be collected by running the inventory script with the '--host' option for each host.")
	} else if !ok {
		return fmt.Errorf("Value contains '_meta.hostvars' which is '%s' instead of 'dict'.", known.Type())
	}
	done := map[string]bool{}
	for _, host := range listed {
		if done[host] {
			continue
		}
		done[host] = true
		entry, _ := hostVars.Get(host)
		vars, ok := entry.(*value.Dict)
		if !ok && !value.IsNone(entry) {
			return fmt.Errorf("Invalid data from file, expected dictionary and got:\n\n%s", value.Text(entry))
		}
		if !hasMeta {
			if vars, err = r.runScript("--host", host); err != nil {
				return err
			}
		}
		r.setHostVars(host, vars)
	}
	return nil
}

// scriptGroup reads one group, and returns the hosts that it names.
func (r *reader) scriptGroup(group string, body value.Value) ([]string, error) {
	sections, ok := body.(*value.Dict)
	switch {
	case !ok:
		r.deprecateInScript("Group '%s' was converted to 'dict' from '%s'.", group, body.Type())
		sections = value.NewDict().Set("hosts", body)
	case !sections.Has("hosts") && !sections.Has("vars") && !sections.Has("children"):
		r.deprecateInScript("Treating malformed group '%s' as the sole host of that group. Variables provided in this manner cannot be templated.", group)
		sections = value.NewDict().Set("hosts", value.Strings([]string{group})).Set("vars", value.DictAsData(sections))
	}
	var names []string
	for _, section := range []string{"hosts", "vars", "children"} {
		content, present := sections.Get(section)
		if !present {
			continue
		}
		want := "list"
		if section == "vars" {
			want = "dict"
		}
		if content.Type() != want {
			return nil, fmt.Errorf("Value contains '%s.%s' which is '%s' instead of '%s'.", group, section, content.Type(), want)
		}
		if vars, isDict := content.(*value.Dict); isDict {
			if err := r.setGroupVars(group, vars); err != nil {
				return nil, err
			}
		}
		list, _ := content.(*value.List)
		for _, item := range list.Items() {
			name := value.Text(item)
			if section == "hosts" {
				r.addHost(name, group, 0)
				names = append(names, name)
			} else if _, err := r.graph.AddChild(group, r.addGroup(name)); err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}
