package modules_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"krikri/modules/sdk"
)

var update = flag.Bool("update", false, "write "+referenceFile+" anew")

const referenceFile = "../docs/modules.md"

func reference(t *testing.T) string {
	all := public()
	slices.SortFunc(all, func(a, b *sdk.Module) int { return strings.Compare(a.Name, b.Name) })
	var index, sections strings.Builder
	collection := ""
	for _, m := range all {
		dot := strings.LastIndexByte(m.Name, '.')
		if m.Name[:dot] != collection {
			collection = m.Name[:dot]
			index.WriteString("\n- " + collection + ":")
		}
		index.WriteString(" [" + m.Name[dot+1:] + "](#" + strings.ReplaceAll(m.Name, ".", "") + ")")
		section, err := m.Reference()
		if err != nil {
			t.Fatal(err)
		}
		sections.WriteString("\n" + section)
	}
	return "# Modules\n\n<!-- Written by: go test ./modules -run Reference -update -->\n\n" +
		"These modules are built into the agent. An option's further names are its aliases.\n" +
		"[Files and commands](files-and-commands.md) tells what they promise, and where they differ from Ansible's.\n" +
		index.String() + "\n\n" + sdk.FileAttrsReference() + sections.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	want := reference(t)
	if *update {
		if err := os.WriteFile(referenceFile, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(referenceFile); string(got) != want {
		t.Errorf("%s is out of date: run go test ./modules -run Reference -update", referenceFile)
	}
}

func TestEveryOptionIsExplained(t *testing.T) {
	for _, m := range public() {
		options, _ := m.Options()
		for _, o := range options {
			if (o.Doc == "" && !o.Hidden) || m.Doc == "" {
				t.Errorf("%s or its option %s has no description", m.Name, o.Name)
			}
		}
	}
}
