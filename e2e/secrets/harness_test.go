package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/ansible/vaultfmt"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

const vaultPassword = "open-sesame"

// site is a fleet whose project has an inventory and the playbook site.yml.
type site struct {
	*rig.Fleet
	t *testing.T
	// environment holds further variables of the operator's, as NAME=VALUE.
	environment []string
}

// newSite writes a project, in which $FLEET stands for the fleet's folder, and enrols some hosts.
// Unless the archive has an inventory, web1 is in the group web, and db1 and db2 are in db.
func newSite(t *testing.T, archive string, hosts ...string) *site {
	t.Parallel()
	s := &site{Fleet: rig.NewFleet(t, programs), t: t}
	rig.WriteFiles(t, s.Dir, map[string]string{"password": vaultPassword})
	s.Write("-- inventory --\n[web]\nweb1\n[db]\ndb1\ndb2\n")
	s.Write(strings.ReplaceAll(archive, "$FLEET", s.Dir))
	s.Enrol(hosts...)
	return s
}

func encrypt(text string) string {
	vaulted, err := vaultfmt.Encrypt([]byte(text), []byte(vaultPassword), "", nil)
	if err != nil {
		panic(err)
	}
	return string(vaulted)
}

// vault writes a vaulted file into the project.
func (s *site) vault(name, text string) {
	rig.WriteFiles(s.t, s.Project, map[string]string{name: encrypt(text)})
}

func (s *site) publish(flags ...string) *rig.Process {
	env := append(rig.Env(s.Dir), "KRIKRI_STATE_DIR="+s.State("controller"))
	argv := []string{s.Programs.Controller(), "publish", "-i", "inventory", "site.yml", "--vault-password-file", filepath.Join(s.Dir, "password")}
	return rig.Start(s.t, rig.ThisMachine(s.Project, append(env, s.environment...), append(argv, flags...)...))
}

func (s *site) wantFile(name, want string) {
	s.t.Helper()
	if got := s.Read(name); got != want {
		s.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// wantHolders checks which of some enrolled hosts can open a secret in the first release.
func (s *site) wantHolders(secret string, want map[string]bool) {
	s.t.Helper()
	for host, holds := range want {
		if places := s.openRelease(host, 1).showing(secret); (len(places) > 0) != holds {
			s.t.Errorf("the release of %s has %q in %q; want it there: %t", host, secret, places, holds)
		}
	}
}

// wantNotStored checks that neither the controller nor the agents of some hosts keep a secret in the clear.
func (s *site) wantNotStored(hosts []string, secrets ...string) {
	s.t.Helper()
	stored := s.stored(hosts)
	for _, secret := range secrets {
		for _, place := range stored.showing(secret) {
			s.t.Errorf("%s shows %q", place, secret)
		}
	}
}

func (s *site) readFile(path string) []byte {
	s.t.Helper()
	data, err := os.ReadFile(path)
	s.check(err)
	return data
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
