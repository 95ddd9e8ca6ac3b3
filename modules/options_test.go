package modules_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"krikri/modules"
	"krikri/modules/sdk"
)

var record = flag.Bool("record", false, "record "+optionsFile+" anew from the ansible-doc on PATH")

// optionsFile has a line for each documented option: its module, its name and a documented in JSON.
const optionsFile = "testdata/options.txt"

// documented is the facts that ansible-doc gives of an option.
type documented struct {
	Type       string                `json:"type,omitempty"`
	Elements   string                `json:"elements,omitempty"`
	Aliases    []string              `json:"aliases,omitempty"`
	Default    json.RawMessage       `json:"default,omitempty"`
	Choices    any                   `json:"choices,omitempty"`
	Suboptions map[string]documented `json:"suboptions,omitempty"`
}

func recordOptions(t *testing.T) {
	args := []string{"--json", "--type", "module"}
	for _, m := range public() {
		args = append(args, m.Name)
	}
	out, err := exec.Command("ansible-doc", args...).Output()
	var docs map[string]struct {
		Doc struct{ Options map[string]documented }
	}
	if err != nil || json.Unmarshal(out, &docs) != nil {
		t.Fatalf("ansible-doc: %v: %.200s", err, out)
	}
	var lines []string
	var add func(module, prefix string, options map[string]documented)
	add = func(module, prefix string, options map[string]documented) {
		for name, o := range options {
			add(module, prefix+name+".", o.Suboptions)
			if explained, ok := o.Choices.(map[string]any); ok {
				o.Choices = slices.Sorted(maps.Keys(explained))
			}
			o.Suboptions = nil
			facts, _ := json.Marshal(o)
			lines = append(lines, fmt.Sprintf("%s %s%s %s\n", module, prefix, name, facts))
		}
	}
	for module, doc := range docs {
		lines = append(lines, module+" - {}\n")
		add(module, "", doc.Doc.Options)
	}
	slices.Sort(lines)
	if err := os.WriteFile(optionsFile, []byte(strings.Join(lines, "")), 0o644); err != nil {
		t.Fatal(err)
	}
}

// public leaves out the modules that only the agent itself calls.
func public() []*sdk.Module {
	return slices.DeleteFunc(modules.All(), func(m *sdk.Module) bool { return strings.HasPrefix(m.Name, "krikri.internal.") })
}

func flatten(into map[string]sdk.Option, prefix string, options []sdk.Option) {
	for _, o := range options {
		into[prefix+o.Name] = o
		flatten(into, prefix+o.Name+".", o.Suboptions)
	}
}

func TestOptionsAreAnsibles(t *testing.T) {
	if *record {
		recordOptions(t)
	}
	ours, unrecorded := map[string]sdk.Option{}, map[string]bool{}
	for _, m := range public() {
		options, err := m.Options()
		if err != nil {
			t.Fatal(err)
		}
		flatten(ours, m.Name+" ", options)
		unrecorded[m.Name] = true
	}
	table, err := os.ReadFile(optionsFile)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(table)) {
		fields := strings.SplitN(line, " ", 3)
		key := fields[0] + " " + fields[1]
		var want documented
		if err := json.Unmarshal([]byte(fields[2]), &want); err != nil {
			t.Fatal(err)
		}
		delete(unrecorded, fields[0])
		o, exists := ours[key]
		delete(ours, key)
		switch differences := compare(o, want); {
		case fields[1] == "-" || fields[1] == "free_form" || strings.HasPrefix(fields[1], "_"):
		case !exists && deviations[key] == "":
			t.Errorf("%s is missing", key)
		case differences != "" && deviations[key] == "":
			t.Errorf("%s:%s", key, differences)
		case differences == "" && deviations[key] != "":
			t.Errorf("%s is listed as a deviation, but is as documented", key)
		}
	}
	for module := range unrecorded {
		t.Errorf("%s is not in %s: run go test ./modules -run OptionsAreAnsibles -record", module, optionsFile)
	}
	for key, o := range ours {
		if !o.Hidden && o.Doc != "" && deviations[key] == "" && !unrecorded[strings.Fields(key)[0]] {
			t.Errorf("%s is not one of Ansible's documented options", key)
		}
	}
}

func compare(o sdk.Option, want documented) (differences string) {
	differ := func(what string, got, want any) {
		if fmt.Sprint(got) != fmt.Sprint(want) {
			differences += fmt.Sprintf(" its %s is %v, not %v;", what, got, want)
		}
	}
	sorted := func(texts []string) []string { return slices.Sorted(slices.Values(texts)) }
	if want.Type != "" {
		differ("type", o.Type, want.Type)
	}
	if want.Elements != "" {
		differ("element type", o.Elements, want.Elements)
	}
	differ("list of aliases", sorted(o.Aliases), sorted(want.Aliases))
	var choices []string
	listed, _ := want.Choices.([]any)
	for _, choice := range listed {
		if number, ok := choice.(float64); ok {
			choice = int(number)
		}
		choices = append(choices, sdk.Text(sdk.ValueOf(choice)))
	}
	differ("list of choices", sorted(o.Choices), sorted(choices))
	fallback, err := sdk.ParseJSON(want.Default)
	if err != nil {
		fallback = sdk.None
	} else if converted, err := sdk.Convert(fallback, o.Type); err == nil && fallback != sdk.None {
		fallback = converted
	}
	differ("default", sdk.Repr(o.Default), sdk.Repr(fallback))
	return differences
}
