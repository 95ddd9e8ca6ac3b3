// Package python finds the Python files that a module or plugin is made of.
//
// The publisher and the agent ask the same questions of it: the one of its own
// machine, to learn what a release must hold, and the other of that release.
package python

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// askLimit bounds the wait for an Ansible that is asked where it lies.
const askLimit = 30 * time.Second

// FindSite returns the folder that holds this machine's ansible package, or "".
func FindSite() string {
	playbook, _ := exec.LookPath("ansible-playbook")
	if playbook != "" {
		if site := siteUnder(prefixesOf(playbook)); site != "" {
			return site
		}
		if site := askAnsible(playbook); site != "" {
			return site
		}
	}
	interpreter, _ := exec.LookPath("python3")
	home, _ := os.UserHomeDir()
	return siteUnder(append(prefixesOf(interpreter), filepath.Join(home, ".local"), "/usr/local", "/usr"))
}

// prefixesOf lists the installations that a program may belong to.
func prefixesOf(program string) (prefixes []string) {
	target, err := filepath.EvalSymlinks(program)
	if program == "" || err != nil {
		return nil
	}
	return []string{filepath.Dir(filepath.Dir(program)), filepath.Dir(filepath.Dir(target))}
}

func siteUnder(prefixes []string) string {
	for _, prefix := range prefixes {
		for _, lib := range []string{"lib", "lib64"} {
			entries, _ := os.ReadDir(filepath.Join(prefix, lib))
			for _, entry := range slices.Backward(entries) {
				if !strings.HasPrefix(entry.Name(), "python3") {
					continue
				}
				for _, packages := range []string{"site-packages", "dist-packages"} {
					if site := asSite(filepath.Join(prefix, lib, entry.Name(), packages)); site != "" {
						return site
					}
				}
			}
		}
	}
	return ""
}

// askAnsible serves an ansible-playbook that is a wrapper, as pyenv's is.
func askAnsible(program string) string {
	ctx, cancel := context.WithTimeout(context.Background(), askLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.WaitDelay = time.Second
	out, _ := cmd.Output()
	_, rest, found := strings.Cut(string(out), "ansible python module location = ")
	if location, _, _ := strings.Cut(rest, "\n"); found {
		return asSite(filepath.Dir(location))
	}
	return ""
}

func asSite(dir string) string {
	if !isFile(filepath.Join(dir, "ansible/module_utils/basic.py")) {
		return ""
	}
	dir, _ = filepath.EvalSymlinks(dir)
	return dir
}

// Interpreters lists, best first, the programs that are tried when a play names none.
func Interpreters() []string {
	return []string{"python3.13", "python3.12", "python3.11", "python3.10", "python3.9", "python3.8", "/usr/bin/python3", "python3"}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
