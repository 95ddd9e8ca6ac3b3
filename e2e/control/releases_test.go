package control

import (
	"testing"

	"krikri/e2e/rig"
)

// buildOnLocalhost is the start of a project whose first play builds the file "bundle" from
// the file "source". The inventory has the control machine last.
const buildOnLocalhost = `
-- inventory --
[web]
h1
h2
[builders]
ctl
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - {shell: tee bundle <source, register: build}
- hosts: web
  gather_facts: false
  tasks:
`

// readsTheResult has hosts use only what localhost has registered, and fail on the source "faulty".
const readsTheResult = buildOnLocalhost + `
    - shell: echo {{ hostvars.localhost.build.stdout }} >>~/log
    - assert: {that: hostvars.localhost.build.stdout != 'faulty'}
`

// copiesTheBundle has hosts make a change, and then copy what localhost has built.
const copiesTheBundle = buildOnLocalhost + `
    - shell: echo began >>~/log
    - copy: {src: bundle, dest: ~/bundle}
`

// withBuilder returns a fleet of h1, h2 and ctl, which watches.
func withBuilder(t *testing.T, archive string) *rig.Fleet {
	t.Helper()
	f := projectApart(t, archive, "h1", "h2", "ctl")
	f.Agent("ctl", "watch")
	return f
}

func publishSource(f *rig.Fleet, source string, flags ...string) {
	f.Write("-- source --\n" + source)
	publishInventoryAndSite(f, append(flags, "--localhost", "ctl")...).Expect(0)
}

func TestAHostThatIsHeldBackKeepsItsReleasesLocalhost(t *testing.T) {
	for _, flags := range [][]string{{"--waves", "1,100%"}, {"--limit", "h1,localhost"}} {
		t.Run(flags[0], func(t *testing.T) {
			f := withBuilder(t, readsTheResult)
			publishSource(f, "sound")
			f.Agent("h1", "run").Expect(0)
			f.Agent("h2", "run").Expect(0)

			publishSource(f, "faulty", flags...)
			f.Agent("h1", "run").Expect(2)

			f.Agent("h2", "run").Expect(0)
			f.Agent("h2", "run").Expect(0)
			wantInHome(t, f, "h1", "log", "sound\nfaulty\n")
			wantInHome(t, f, "h2", "log", "sound\nsound\nsound\n")
		})
	}
}

func TestTheControlMachineJoinsTheFirstWaveAndTakesNoPlaceInIt(t *testing.T) {
	inventories := map[string]string{
		"listed first": "ctl\n[web]\nh1\nh2",
		"listed last":  "[web]\nh1\nh2\n[builders]\nctl",
	}
	for name, inventory := range inventories {
		t.Run(name, func(t *testing.T) {
			f := withBuilder(t, readsTheResult)
			f.Write("-- inventory --\n" + inventory)

			publishSource(f, "faulty", "--waves", "1,100%")

			f.Agent("h1", "run").Expect(2)
			wantInHome(t, f, "h1", "log", "faulty\n")
			f.Agent("h2", "run").Expect(0, "Nothing is assigned")
			f.Controller("releases").Expect(0, "HALTED", "wave 1 of 2")
		})
	}
}

func TestAPlayBeforeTheOneForLocalhostWaitsForTheControlMachine(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
ctl
-- site.yml --
- hosts: h1
  gather_subset: [min]
  tasks:
    - copy:
        content: "{{ lookup('pipe', 'cat source; echo for ' ~ ansible_env.AGENT ~ ' on $AGENT') }}"
        dest: ~/early
- hosts: localhost
  gather_facts: false
  tasks:
    - command: cp source bundle
- hosts: h1
  gather_facts: false
  tasks:
    - copy: {src: bundle, dest: ~/bundle}
`, "h1", "ctl")

	for _, source := range []string{"first", "second"} {
		publishSource(f, source)
		host := f.Agent("h1", "run")
		host.AwaitOutput("Waiting for ctl\n")

		f.Agent("ctl", "run").Expect(0)

		host.Expect(0)
		wantInHome(t, f, "h1", "early", source+"\nfor h1 on ctl")
		wantInHome(t, f, "h1", "bundle", source+"\n")
	}
}

func TestAHostIsHeldOnceWhatItNeedsIsBuiltForANewerRelease(t *testing.T) {
	f := withBuilder(t, copiesTheBundle)
	publishSource(f, "first")
	f.Agent("h1", "run").Expect(0)
	f.Agent("h2", "run").Expect(0)

	publishSource(f, "second", "--limit", "h1,localhost")
	f.Agent("h1", "run").Expect(0)

	wantInHome(t, f, "h1", "bundle", "second\n")
	f.Agent("h2", "run").Expect(4, "it needs what ctl builds as localhost, and that host has gone on to a newer release")
	wantInHome(t, f, "h2", "log", "began\n")
	wantInHome(t, f, "h2", "bundle", "first\n")

	publishSource(f, "third")
	f.Agent("h2", "run").Expect(0)
	wantInHome(t, f, "h2", "bundle", "third\n")
}
