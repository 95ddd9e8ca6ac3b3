package vaultcli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"

	"krikri/internal/terminal/keyboard"
)

// variable is a value for encrypt_string. Its name may be empty.
type variable struct {
	name   string
	text   []byte
	origin string // in Ansible's words
}

func (s *session) encryptStrings(args []string) error {
	texts := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == standardStream })
	fromStdin := len(texts) < len(args) || s.stdinName != "" || (len(args) == 0 && !s.prompt)
	if fromStdin && s.prompt {
		return usage("The --prompt option is not supported if also reading input from stdin")
	}
	key, err := s.openKey()
	if err != nil {
		return err
	}
	variables, err := s.gather(texts, fromStdin)
	if err != nil {
		return err
	}
	var yaml []byte
	for i, v := range variables {
		vaulted, err := key.Encrypt(v.text, s.config.VaultEncryptSalt)
		if err != nil {
			return err
		}
		yaml = append(yaml, v.yaml(vaulted)...)
		if len(variables) > 1 {
			fmt.Fprintln(os.Stderr, v.caption(i+1))
		}
	}
	if err := s.write(output{name: cmp.Or(s.output, standardStream), data: yaml, key: key}); err != nil {
		return err
	}
	tellOperator("Encryption successful")
	return nil
}

// gather returns the value of the prompt or of standard input, and then those of the command
// line. The names go to the latter; one that is left over goes to the former.
func (s *session) gather(texts []string, fromStdin bool) (variables []variable, err error) {
	names := s.names
	for _, text := range texts {
		v := variable{text: []byte(text), origin: "the command line args"}
		if text == "" {
			return nil, usage("The plaintext provided from the command line args was empty, not encrypting")
		}
		if len(names) > 0 {
			v.name = names[0]
			names = names[1:]
		}
		variables = append(variables, v)
	}
	if len(s.names) > 0 && len(s.names) < len(texts) {
		fmt.Fprintln(os.Stderr, "The number of --name options do not match the number of args.")
		fmt.Fprintf(os.Stderr, "The last named variable will be %q. The rest will not have names.\n", s.names[len(s.names)-1])
	}
	if fromStdin || s.prompt {
		first := variable{name: s.stdinName}
		if first.name == "" && len(names) > 0 {
			first.name = names[0]
			names = names[1:]
		}
		if fromStdin {
			err = s.readValue(&first)
		} else {
			err = s.askValue(&first)
		}
		variables = slices.Insert(variables, 0, first)
	}
	for _, name := range names {
		s.warn("There is no value for --name %s.", name)
	}
	return variables, err
}

func (s *session) readValue(v *variable) error {
	if isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr, "Reading plaintext input from stdin. (ctrl-d to end input, twice if your content does not already have a newline)")
	}
	file, err := readInput(s.ctx, standardStream)
	if err != nil {
		return err
	}
	if len(file.data) == 0 {
		return usage("stdin was empty, not encrypting")
	}
	if !bytes.HasSuffix(file.data, []byte("\n")) {
		tellOperator("")
	}
	v.text = file.data
	v.origin = "stdin"
	return nil
}

func (s *session) askValue(v *variable) (err error) {
	if v.name == "" {
		name, err := askLine(s.ctx, "Variable name (enter for no name): ", keyboard.Line)
		if err != nil {
			return err
		}
		v.name = string(name)
	}
	if s.showInput {
		v.text, err = askLine(s.ctx, "String to encrypt: ", keyboard.Line)
	} else {
		v.text, err = askLine(s.ctx, "String to encrypt (hidden): ", keyboard.HiddenLine)
	}
	if err == nil && len(v.text) == 0 {
		return usage("The plaintext provided from the prompt was empty, not encrypting")
	}
	v.origin = "the interactive prompt"
	return err
}

// yaml returns the variable with its vaulted value, indented as Ansible does it.
func (v variable) yaml(vaulted []byte) (text []byte) {
	if v.name != "" {
		text = []byte(v.name + ": ")
	}
	text = append(text, "!vault |\n"...)
	for line := range bytes.Lines(vaulted) {
		text = append(text, "          "...)
		text = append(text, line...)
	}
	return text
}

// caption tells one of several values from the others.
func (v variable) caption(number int) string {
	if v.name == "" {
		return fmt.Sprintf("# The encrypted version of the string #%d from %s.", number, v.origin)
	}
	return fmt.Sprintf("# The encrypted version of variable (%q, the string #%d from %s).", v.name, number, v.origin)
}
