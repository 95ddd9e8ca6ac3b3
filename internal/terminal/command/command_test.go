package command

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"krikri/internal/diag"
)

func execute(t *testing.T, file string, fail error, args ...string) (int, string) {
	var out strings.Builder
	root := &cobra.Command{Use: "prog", Args: Args(0, 0), RunE: func(cmd *cobra.Command, _ []string) error {
		out.WriteString(cmd.Flag("run-timeout").Value.String())
		return fail
	}}
	root.Flags().Duration("run-timeout", 0, "")
	Settings{File: file, Flags: []string{"run-timeout"}}.Attach(root)
	root.SetOut(&out)
	root.SetErr(&out)
	return Execute(t.Context(), root, args), out.String()
}

func TestErrorsBecomeExitCodes(t *testing.T) {
	for _, test := range []struct {
		err  error
		args []string
		code int
		text string
	}{
		{errors.New("plain"), nil, 1, "[ERROR]: plain"},
		{diag.Errorf(diag.Pos{}, "bad YAML").Of(diag.Parse), nil, 4, "[ERROR]: bad YAML"},
		{ErrInterrupted, nil, 99, "User interrupted execution"},
		{Exit{2}, nil, 2, "0s"},
		{nil, []string{"--nope"}, 5, "unknown flag: --nope; see prog --help"},
		{nil, []string{"extra"}, 5, "the form is prog"},
		{nil, []string{"--config", "/nowhere"}, 5, "cannot read the configuration file"},
	} {
		if code, out := execute(t, "/nowhere", test.err, test.args...); code != test.code || !strings.Contains(out, test.text) {
			t.Errorf("%v %v gives %d and %q", test.err, test.args, code, out)
		}
	}
}

func TestAFlagOverridesTheEnvironmentWhichOverridesTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "prog.yaml")
	for _, test := range []struct{ file, variable, flag, want string }{
		{"# nothing\n", "", "", "0s"},
		{"run_timeout: 1s\n", "", "", "1s"},
		{"run_timeout: 1s\n", "2s", "", "2s"},
		{"run_timeout: 1s\n", "2s", "--run-timeout=3s", "3s"},
		{"\nrun_timeout: soon\n", "", "", "prog.yaml:2:14"},
		{"timeout: 1s\n", "", "", `cannot use the setting "timeout": the settings are run_timeout`},
		{"", "soon", "", "KRIKRI_RUN_TIMEOUT"},
	} {
		if err := os.WriteFile(file, []byte(test.file), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("KRIKRI_RUN_TIMEOUT", test.variable)
		if _, out := execute(t, file, nil, strings.Fields(test.flag)...); !strings.Contains(out, test.want) {
			t.Errorf("%+v gives %q", test, out)
		}
	}
}
