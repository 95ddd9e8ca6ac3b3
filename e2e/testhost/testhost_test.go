//go:build hosts

package testhost

import (
	"os"
	"testing"
)

func TestHostSurvivesAReboot(t *testing.T) {
	shared := t.TempDir()
	h := Start(t, Options{Name: "one", Bare: true, Offline: true, Writable: []string{shared}})
	if got := h.Shell("hostname; ls /sys/class/net; command -v python3 || true; echo kept >/srv/note"); got != "one\nlo" {
		t.Errorf("the host is %q", got)
	}
	first := h.AwaitBoot("")
	out, err := h.Command(t.Context(), "reboot").CombinedOutput()
	t.Logf("reboot: %s %v", out, err) // the reboot may end it
	h.AwaitBoot(first)
	h.Shell("cp /srv/note " + shared)
	if note, err := os.ReadFile(shared + "/note"); string(note) != "kept\n" {
		t.Errorf("after the reboot the note is %q, %v", note, err)
	}
}

func TestHostHasPython(t *testing.T) {
	if got := Start(t, Options{}).Shell("python3 -c 'import apt; print(6 * 7)'"); got != "42" {
		t.Errorf("Python said %q", got)
	}
}
