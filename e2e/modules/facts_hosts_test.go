//go:build hosts

package modules

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/modules/sdk"
)

// factsSetup gives the host a network worth describing.
const factsSetup = `
ip link add v0 type veth peer name v1; ip link add br0 type bridge; ip link set v1 master br0
for link in v0 v1 br0; do ip link set $link addrgenmode none up; done
ip address add 192.0.2.1/24 brd + dev v0; ip address add 192.0.2.9/24 dev v0; ip address add 2001:db8::1/64 dev v0 nodad
ip route add default via 192.0.2.254; ip -6 route add default via 2001:db8::ff
for link in v0 v1 br0; do until ip link show $link | grep -q "state UP"; do sleep 0.05; done; done
mkdir -p /etc/ansible/facts.d; printf '[a]\nb = 1\n' >/etc/ansible/facts.d/own.fact`

// volatile matches the facts that differ between two gatherings on one host.
const volatile = `^ansible_(date_time|env|loadavg|uptime_seconds|memfree_mb|swapfree_mb|memory_mb)$|^(size|block|inode)_(available|used)$|^inode_total$`

func TestFactsAreAnsibles(t *testing.T) {
	ansible, err := exec.LookPath("ansible")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs ansible")
	} else if err != nil {
		t.Fatal(err)
	}
	if !inside(t, "python3 libcap2-bin", factsSetup, filepath.Dir(filepath.Dir(ansible))) {
		return
	}
	h, _ := newHarness(t, newPool(t))
	ours, err := sdk.FormatJSON(h.Run("setup", args{"gather_timeout": 120}).Fields)
	if err != nil {
		t.Fatal(err)
	}
	shell(t, "ansible all -i h1, -c local -m setup -a gather_timeout=120 --tree . </dev/null")
	var got, want struct {
		Facts map[string]any `json:"ansible_facts"`
	}
	if json.Unmarshal([]byte(ours), &got) != nil || json.Unmarshal([]byte(h.Read("h1")), &want) != nil || len(want.Facts) < 90 {
		t.Fatalf("cannot compare %s with %s", ours, h.Read("h1"))
	}
	delete(want.Facts, "discovered_interpreter_python")                                       // the executor adds it
	for _, set := range []string{"ansible_interfaces", "ansible_virtualization_tech_guest"} { // Ansible's order is by chance
		for _, facts := range []map[string]any{got.Facts, want.Facts} {
			items, _ := facts[set].([]any)
			slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	}
	sortMounts(got.Facts)
	sortMounts(want.Facts)
	changing := regexp.MustCompile(volatile)
	if diff := cmp.Diff(want.Facts, got.Facts, cmp.FilterPath(func(path cmp.Path) bool {
		step, ok := path.Last().(cmp.MapIndex)
		if !ok {
			return false
		}
		theirs, ours := step.Values()
		return theirs.IsValid() && ours.IsValid() && changing.MatchString(step.Key().String())
	}, cmp.Ignore())); diff != "" {
		t.Errorf("the facts differ (-Ansible +Krikri):\n%s", diff)
	}
}

// sortMounts orders the mounts by path. Ansible lists them as its threads finish with them.
func sortMounts(facts map[string]any) {
	path := func(mount any) string {
		fields, _ := mount.(map[string]any)
		return fmt.Sprint(fields["mount"])
	}
	mounts, _ := facts["ansible_mounts"].([]any)
	slices.SortStableFunc(mounts, func(a, b any) int { return strings.Compare(path(a), path(b)) })
}
