package command

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"

	"krikri/internal/diag"
)

// Settings are the flags of a program that the environment or its configuration
// file may also give: --state-dir is KRIKRI_STATE_DIR, and state_dir in the file.
// A flag overrides the environment, which overrides the file.
type Settings struct {
	File  string // that is read unless --config or KRIKRI_CONFIG names another
	Flags []string
}

// Attach adds --config to a program, and makes its commands take the settings.
func (s Settings) Attach(root *cobra.Command) {
	named := root.PersistentFlags().String("config", "", "read settings from this `FILE` (default "+s.File+")")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		values, err := s.read(cmp.Or(*named, os.Getenv("KRIKRI_CONFIG")))
		if err != nil {
			return err
		}
		for _, name := range s.Flags {
			given, variable := values[name], "KRIKRI_"+strings.ToUpper(key(name))
			if text := os.Getenv(variable); text != "" {
				given = setting{text, diag.Pos{File: "<environment variable " + variable + ">"}}
			}
			if flag := cmd.Flags().Lookup(name); flag != nil && !flag.Changed && given.text != "" {
				if err := flag.Value.Set(given.text); err != nil {
					return diag.Errorf(given.at, "cannot use %q as %s: %v", given.text, key(name), err).Of(diag.Usage)
				}
			}
		}
		return nil
	}
}

type setting struct {
	text string
	at   diag.Pos
}

func key(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

func (s Settings) read(named string) (map[string]setting, error) {
	path := cmp.Or(named, s.File)
	data, err := os.ReadFile(path)
	if named == "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
		return nil, nil
	}
	var nodes map[string]yaml.Node
	if err == nil {
		err = yaml.Unmarshal(data, &nodes)
	}
	if err != nil {
		return nil, diag.Errorf(diag.Pos{}, "cannot read the configuration file %q: %v", path, err).Of(diag.Usage)
	}
	values := map[string]setting{}
	for name, node := range nodes {
		at := diag.Pos{File: path, Line: node.Line, Col: node.Column}
		flag := slices.IndexFunc(s.Flags, func(flag string) bool { return key(flag) == name })
		if flag < 0 {
			return nil, diag.Errorf(at, "cannot use the setting %q: the settings are %s", name, key(strings.Join(s.Flags, ", "))).Of(diag.Usage)
		} else if node.Kind != yaml.ScalarNode {
			return nil, diag.Errorf(at, "cannot use the setting %q: it takes one value", name).Of(diag.Usage)
		}
		values[s.Flags[flag]] = setting{node.Value, at}
	}
	return values, nil
}

// DefaultStateDir returns a program's folder under /var/lib for root, or if it is
// the caller's own; otherwise one in the caller's home.
func DefaultStateDir(program string) string {
	system := filepath.Join("/var/lib", program)
	home, err := os.UserHomeDir()
	if _, denied := os.ReadDir(system); os.Geteuid() == 0 || denied == nil || err != nil {
		return system
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), program)
}

// Absolute resolves a folder that a flag names.
func Absolute(flag, dir string) (string, error) {
	if dir == "" {
		return "", diag.Errorf(diag.Pos{}, "cannot use an empty --%s: name a folder", flag).Of(diag.Usage)
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return "", fmt.Errorf("cannot resolve --%s: %w", flag, err)
	}
	return path, nil
}

// User names who is at the keyboard, for records that are read by people.
func User() string {
	return cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER"), os.Getenv("LOGNAME"), fmt.Sprintf("uid %d", os.Getuid()))
}
