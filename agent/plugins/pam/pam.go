// Package pam works out what a host's PAM settings give a session of sshd, sudo or doas: the
// variables of pam_env's files, and the resource limits of pam_limits. The agent opens no such
// session, and gives its plugins the same.
package pam

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A Session is what the settings of one service said when they were read. nil gives nothing.
type Session struct {
	root        string
	environment []string
	rules       []rule
	// sparesRoot is set if limits for everyone or for a group leave root out, as on Debian.
	sparesRoot bool
	// sources holds each file and folder that was consulted, as it then was.
	sources map[string]version
}

// version tells the states of a file apart. That of a missing file is zero.
type version struct {
	inode   uint64
	size    int64
	changed syscall.Timespec
}

func versionOf(path string) version {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return version{}
	}
	return version{stat.Ino, stat.Size, stat.Ctim}
}

// Read returns the session of the first of some services that the host under root has. If it
// has none, the session is the usual one, with /etc/environment and limits.conf.
func Read(root string, services ...string) *Session {
	s := &Session{root: root, sources: map[string]version{}}
	if !slices.ContainsFunc(services, s.readService) {
		s.readEnvironment(nil)
		s.readLimits(nil)
	}
	return s
}

// Environment returns the session's variables, as NAME=value. Of two for one name, the later holds.
func (s *Session) Environment() []string {
	if s == nil {
		return nil
	}
	return s.environment
}

// IsStale reports whether a file that the session rests on has changed since it was read.
func (s *Session) IsStale() bool {
	if s == nil {
		return false
	}
	for path, was := range s.sources {
		if versionOf(path) != was {
			return true
		}
	}
	return false
}

// consult notes that the session rests on a path, and returns that path under the root.
func (s *Session) consult(path string) string {
	path = s.root + path
	s.sources[path] = versionOf(path)
	return path
}

// lines returns the lines of a file that say something. PAM starts a comment at any #.
func (s *Session) lines(path string) (lines []string, found bool) {
	content, err := os.ReadFile(s.consult(path))
	text := strings.NewReplacer("\ufeff", "", "\\\r\n", "", "\\\n", "").Replace(string(content))
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, err == nil
}

// readService follows the stack of a service, and reports whether the host has one.
func (s *Session) readService(name string) bool {
	if filepath.IsAbs(name) {
		return s.readStack(name)
	}
	return s.readStack("/etc/pam.d/"+name) || s.readStack("/usr/lib/pam.d/"+name)
}

// readStack reads one file of modules, unless an earlier line has included it too.
func (s *Session) readStack(path string) bool {
	if was, seen := s.sources[s.root+path]; seen {
		return was != version{}
	}
	lines, found := s.lines(path)
	for _, line := range lines {
		words := strings.Fields(line)
		for i, word := range words {
			isInclude := word == "@include" || word == "include" || word == "substack"
			switch module := filepath.Base(word); {
			case isInclude && i+1 < len(words):
				s.readService(words[i+1])
			case module == "pam_env.so":
				s.readEnvironment(words[i+1:])
			case module == "pam_limits.so":
				s.readLimits(words[i+1:])
			}
		}
	}
	return found
}

// argument returns the value of a module's argument, or else a fallback.
func argument(arguments []string, name, fallback string) string {
	for _, word := range slices.Backward(arguments) {
		if text, found := strings.CutPrefix(word, name+"="); found {
			return text
		}
	}
	return fallback
}

// readEnvironment does what pam_env does with its file of assignments, which expands nothing.
func (s *Session) readEnvironment(arguments []string) {
	if argument(arguments, "readenv", "1") == "0" {
		return
	}
	lines, _ := s.lines(argument(arguments, "envfile", "/etc/environment"))
	for _, line := range lines {
		name, text, assigns := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		if assigns && isVariableName(name) && !strings.Contains(text, "\x00") {
			s.environment = append(s.environment, name+"="+unquoted(text))
		}
	}
}

func isVariableName(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

// unquoted drops a quote at the start of a value, and then any at its end.
func unquoted(text string) string {
	if strings.IndexAny(text, `"'`) != 0 {
		return text
	}
	text = text[1:]
	if last := len(text) - 1; last >= 0 && strings.ContainsAny(text[last:], `"'`) {
		return text[:last]
	}
	return text
}
