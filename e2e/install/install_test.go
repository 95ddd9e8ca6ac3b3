package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// run runs a command in a folder, and returns what it has printed.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}

func wantIn(t *testing.T, path string, texts ...string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		if !strings.Contains(string(data), text) {
			t.Errorf("%s lacks %q", path, text)
		}
	}
}

// The clone has the last commit, so this does not test changes that are not committed.
func TestInstallFromAClone(t *testing.T) {
	top, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(top, ".git")); err != nil {
		t.Skip("needs a git checkout")
	}
	dir := rig.TempDir(t)
	clone := filepath.Join(dir, "clone")
	destdir := filepath.Join(dir, "staging area")
	run(t, dir, "git", "clone", "--quiet", "file://"+top, clone)
	commit := run(t, clone, "git", "describe", "--tags", "--match", "v*", "--always")
	run(t, clone, "make", "install", "PREFIX=/opt/krikri", "DESTDIR="+destdir)
	if changed := run(t, clone, "git", "status", "--porcelain"); changed != "" {
		t.Errorf("make install has changed the checkout:\n%s", changed)
	}
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	prefix := filepath.Join(destdir, "opt/krikri")
	// This is the commit's hash, or the number of a tag that is on it.
	wantVersion := commit[strings.LastIndexAny(commit, "vg")+1:]
	for _, program := range []string{"krikri-agent", "krikri-controller"} {
		if version := run(t, dir, filepath.Join(prefix, "bin", program), "--version"); !strings.HasSuffix(version, wantVersion) {
			t.Errorf("%q does not end with %s", version, wantVersion)
		}
		wantIn(t, filepath.Join(prefix, "share/doc", program, "copyright"), "== gopkg.in/yaml.v3 v3", "Apache License", "== golang.org/x/sys v")
		wantIn(t, filepath.Join(prefix, "share/bash-completion/completions", program), program)
	}
	wantIn(t, filepath.Join(prefix, "share/doc/krikri-agent/copyright"), "== github.com/hashicorp/go-plugin v", "Mozilla Public License")
	wantIn(t, filepath.Join(prefix, "lib/krikri/supervise"), "#!/bin/sh")
	wantIn(t, filepath.Join(prefix, "lib/systemd/system/krikri-agent.service"),
		"ExecStart=/opt/krikri/lib/krikri/supervise /opt/krikri/bin/krikri-agent run")

	rig.WriteFiles(t, dir, map[string]string{"site.yml": "- {hosts: localhost, gather_facts: false, tasks: [copy: {content: made, dest: out}]}\n"})
	play := exec.Command(filepath.Join(prefix, "bin/krikri-controller"), "play", "site.yml")
	play.Dir = dir
	play.Env = rig.Env(dir)
	rig.Start(t, play).Expect(0, "changed=1")
	wantIn(t, filepath.Join(dir, "out"), "made")
}
