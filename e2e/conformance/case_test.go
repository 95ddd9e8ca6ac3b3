package conformance

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"krikri/e2e/rig"
	"krikri/internal/py/shlex"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

type recorded struct {
	name   string
	needs  []string
	inputs map[string]string
	want   answer
}

type answer struct{ RC, Stdout, Stderr, State string }

// cases reads every case under a folder of the test data.
func cases(t *testing.T, folder string) (all []recorded) {
	t.Helper()
	err := filepath.WalkDir(filepath.Join("../testdata", folder), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".txtar" {
			return err
		}
		archive, err := txtar.ParseFile(path)
		if err != nil {
			return err
		}
		c := recorded{name: strings.TrimSuffix(strings.TrimPrefix(path, "../testdata/"), ".txtar"), inputs: map[string]string{}}
		if needs := regexp.MustCompile(`(?m)^needs: (.*)$`).FindSubmatch(archive.Comment); needs != nil {
			c.needs = strings.Fields(string(needs[1]))
		}
		streams := map[string]*string{"want/rc": &c.want.RC, "want/stdout": &c.want.Stdout, "want/stderr": &c.want.Stderr, "want/state": &c.want.State}
		hasInventory := false
		for _, file := range archive.Files {
			if into := streams[file.Name]; into != nil {
				*into = string(file.Data)
			} else {
				c.inputs[file.Name] = string(file.Data)
			}
			hasInventory = hasInventory || strings.Split(file.Name, "/")[0] == "inventory"
		}
		if !hasInventory {
			c.inputs["inventory"] = "h1 ansible_connection=local\n"
		}
		all = append(all, c)
		return nil
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("cannot read the cases in %s: %v", folder, err)
	}
	return all
}

func (c recorded) args(t *testing.T, command string) []string {
	t.Helper()
	more, err := shlex.Split(c.inputs["args"])
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat([]string{command, "-i", "inventory"}, more, []string{"site.yml"})
}

// starter makes a command that runs in the folder work, with a clean environment.
type starter func(work string, argv ...string) *exec.Cmd

func onThisMachine(work string, argv ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-c", `umask 022; exec "$@"`, "sh"}, argv...)...)
	cmd.Dir, cmd.Env = work, rig.Env(filepath.Dir(work))
	return cmd
}

func (c recorded) prepare(t *testing.T, work string, start starter) {
	t.Helper()
	rig.WriteFiles(t, work, c.inputs)
	if _, ok := c.inputs["setup.sh"]; ok {
		rig.Start(t, start(work, "sh", "-e", "setup.sh")).Expect(0)
	}
}

// play runs the case in the folder "case" of home.
func (c recorded) play(t *testing.T, home string, start starter) answer {
	t.Helper()
	work := filepath.Join(home, "case")
	c.prepare(t, work, start)
	r := rig.Start(t, start(work, append([]string{programs.Controller()}, c.args(t, "play")...)...)).Wait()
	got := answer{RC: fmt.Sprintln(r.Code), Stdout: normalised(r.Stdout, work), Stderr: normalised(r.Stderr, work)}
	if _, ok := c.inputs["state.sh"]; ok {
		got.State = normalised(rig.Start(t, start(work, "sh", "state.sh")).Wait().Stdout, work)
	}
	return got
}

var volatile = []struct {
	pattern *regexp.Regexp
	mask    string
}{
	{regexp.MustCompile(`"(start|end|stop|delta)": "[-\d:. ]+"`), `"$1": "<time>"`},
	{regexp.MustCompile(`[^\s"']*/\.ansible/tmp/[^\s"']*`), "<tmp>"},
	{regexp.MustCompile(`\bj\d{6,}\.\d+\b`), "<job>"},
	{regexp.MustCompile(`An? '(when|until)' expression failed: `), ""}, // Krikri adds these, as ansible-core 2.21 does
}

func normalised(text, work string) string {
	text = strings.NewReplacer(work, "<case>", filepath.Dir(work), "<home>").Replace(strings.ToValidUTF8(text, "\uFFFD"))
	for _, v := range volatile {
		text = v.pattern.ReplaceAllString(text, v.mask)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}

var status = regexp.MustCompile(`^((PLAY|TASK|RUNNING HANDLER|NO MORE HOSTS|FAILED - RETRYING|ASYNC (OK|FAILED)|\.\.\.ignoring)|(ok|changed|skipping|included|failed|fatal): |\S+\s+: ok=)`)

// outcome is what happened, without the wording of errors, warnings and diffs.
func (a answer) outcome() []string {
	var kept []string
	inPayload := false
	for line := range strings.SplitSeq(a.Stdout, "\n") {
		if strings.HasPrefix(line, "fatal: ") || strings.HasPrefix(line, "failed: ") {
			head, _, _ := strings.Cut(line, " => ")
			kept = append(kept, head)
		} else if inPayload || status.MatchString(line) {
			kept = append(kept, strings.TrimRight(line, "* "))
			inPayload = strings.HasSuffix(line, "=> {") || (inPayload && line != "}")
		}
	}
	if kept == nil && a.RC == "0\n" { // a listing, not a run
		kept = []string{a.Stdout}
	}
	return append(kept, "rc "+a.RC, a.State)
}

// listed reads a file of case names, each followed by a reason.
func listed(t *testing.T, file string) map[string]string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../testdata", file))
	if err != nil {
		t.Fatal(err)
	}
	reasons := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if name, reason, ok := strings.Cut(strings.TrimSpace(line), ": "); ok && !strings.HasPrefix(name, "#") {
			reasons[name] = reason
		}
	}
	return reasons
}

// judge wants the same bytes, or for a case that is listed as worded otherwise, the same outcome.
func (c recorded) judge(t *testing.T, got answer) {
	t.Helper()
	if diff := cmp.Diff(c.want.outcome(), got.outcome()); diff != "" {
		t.Fatalf("the outcome differs (-want +got):\n%s\n%s%s", diff, got.Stdout, got.Stderr)
	}
	reason, worded := listed(t, "worded-otherwise.txt")[c.name]
	switch diff := cmp.Diff(c.want, got); {
	case diff != "" && !worded:
		t.Errorf("the wording differs (-want +got):\n%s", diff)
	case diff == "" && worded:
		t.Errorf("the bytes are the same, yet worded-otherwise.txt says: %s", reason)
	}
}
