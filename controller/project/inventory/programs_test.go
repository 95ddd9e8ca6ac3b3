package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAProgramIsNeverTakenForINIWhenStrict(t *testing.T) {
	failing, err := os.ReadFile("/bin/false")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		text string
		mode os.FileMode
		want string
	}{
		{"#!/bin/sh\nfalse\n", 0o700, "non-zero exit code 1"},
		{"#! /bin/sh\ntrue\n", 0o700, "could not be parsed as JSON"},
		{"#!/bin/sh\r\nfalse\r\n", 0o700, "Failed to execute"},
		{"\ufeff#!/bin/sh\nfalse\n", 0o700, "Failed to execute"},
		{"#!/bin/sh\nfalse\n", 0o600, "was not run as one"},
		{string(failing), 0o700, "non-zero exit code 1"},
	} {
		path := filepath.Join(t.TempDir(), "source")
		if err := os.WriteFile(path, []byte(c.text), c.mode); err != nil {
			t.Fatal(err)
		}
		if _, err := Load([]string{path}, Options{Strict: true}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: the error is %v, and should say %q", c.text, err, c.want)
		}
	}
}

func TestAnINIFileMayBeExecutable(t *testing.T) {
	inv, err := Load([]string{project(t, "hosts", "#!!! Generated, do not edit\nweb1\n")}, Options{Strict: true})
	if err != nil || !inv.Graph().Has("web1") {
		t.Fatalf("web1 was not read: %v", err)
	}
}

func TestASourceMayStartAtAHomeFolder(t *testing.T) {
	t.Setenv("HOME", project(t, "hosts", "web1\n"))
	for _, source := range []string{"~", "~/hosts"} {
		inv, err := Load([]string{source}, Options{Strict: true})
		if err != nil || !inv.Graph().Has("web1") {
			t.Errorf("%s: web1 was not read: %v", source, err)
		}
	}
}
