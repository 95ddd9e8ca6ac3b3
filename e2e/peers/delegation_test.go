package peers

import "testing"

func TestADelegatedTaskReadsTheRequestersHostvars(t *testing.T) {
	s := newSite(t, `
-- inventory --
app1 ansible_host=198.51.100.7 share=30
proxy ansible_host=198.51.100.1 share=0
-- site.yml --
- hosts: app1
  gather_subset: [min]
  tasks:
    - shell: >-
        echo {{ hostvars[inventory_hostname].ansible_host }} {{ hostvars[inventory_hostname].share }}
        {{ hostvars[inventory_hostname].ansible_env.AGENT }} on $AGENT >$FLEET/entry
      delegate_to: proxy
`, "app1", "proxy")
	const entry = "198.51.100.7 30 app1 on proxy\n"

	s.play("app1", "proxy")
	s.take("entry", entry)

	s.publish()
	s.Agent("proxy", "watch")
	for range 2 {
		s.run("app1")
		s.take("entry", entry)
	}
}

// registry has a proxy with a play of its own, on which each application server registers.
// An entry names a variable and a file of the release, and the agent that wrote it.
const registry = `
-- inventory --
[app]
app1
app2
[edge]
proxy
-- site.yml --
- hosts: edge
  gather_facts: false
  tasks:
    - copy: {content: "{{ version }}", dest: $FLEET/own}
- hosts: app
  gather_facts: false
  tasks:
    - script: register.sh {{ version }} $FLEET/{{ inventory_hostname }}
      delegate_to: proxy
    - shell: $STOPOVER
      delegate_to: proxy
`

// publishVersion publishes the registry with a version in its variables and in its script.
func (s site) publishVersion(version string, flags ...string) {
	s.t.Helper()
	s.Write("-- register.sh --\n#!/bin/sh\necho variable $1, file " + version + ", on $AGENT >$2")
	s.publish(append(flags, "-e", "version="+version)...)
}

// takeEntry wants the proxy to have registered a host from the release with a version.
func (s site) takeEntry(host, version string) {
	s.t.Helper()
	s.take(host, "variable "+version+", file "+version+", on proxy\n")
}

// wantServed runs a host twice, and wants the proxy to serve it from the release with a version.
func (s site) wantServed(host, version string) {
	s.t.Helper()
	for range 2 {
		s.run(host)
		s.takeEntry(host, version)
	}
}

// rolledOutRegistry returns a site whose hosts have all run version 1, and whose agents have ended.
func rolledOutRegistry(t *testing.T, flags ...string) site {
	s := newSite(t, registry, "app1", "app2", "proxy")
	s.publishVersion("1", flags...)
	s.run("app1", "app2", "proxy")
	s.take("own", "1")
	s.takeEntry("app1", "1")
	s.takeEntry("app2", "1")
	return s
}

func TestADelegateOutsideALimitKeepsItsOwnPlays(t *testing.T) {
	s := rolledOutRegistry(t)
	s.Agent("proxy", "watch", "--interval", "1s")

	s.publishVersion("2", "--limit", "app1")

	s.wantServed("app1", "2")
	s.remove("own")
	s.awaitFile("own", "1")
}

func TestADelegateServesTwoReleasesAtOnce(t *testing.T) {
	s := rolledOutRegistry(t)
	s.publishVersion("2", "--limit", "app1")
	s.Agent("proxy", "watch")
	s.awaitFile("own", "1")

	for range 2 {
		older := s.runToStopover("app2")
		newer := s.runToStopover("app1")

		s.takeEntry("app2", "1")
		s.takeEntry("app1", "2")
		s.letGo("app1")
		newer.Expect(0)
		s.letGo("app2")
		older.Expect(0)
	}
	s.take("own", "1")
}

func TestADelegateOnATimerStaysForTheWholePlay(t *testing.T) {
	const requester = `
- hosts: app1
  gather_facts: false
  tasks:
    - {shell: echo first on $AGENT >>$FLEET/log, delegate_to: proxy}
    - shell: $STOPOVER
    - {shell: echo second on $AGENT >>$FLEET/log, delegate_to: proxy}
    - {shell: echo third on $AGENT >>$FLEET/log, delegate_to: proxy}
`
	ownPlays := map[string]string{
		"with no play of its own": "",
		"with a play of its own":  "\n- {hosts: proxy, gather_facts: false, tasks: [ping: ]}",
	}
	for name, ownPlay := range ownPlays {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "-- site.yml --"+ownPlay+requester, "app1", "proxy")
			s.publish()

			for range 2 {
				s.hold("app1")
				app := s.Agent("app1", "run")
				app.AwaitOutput("Waiting for proxy\n")

				proxy := s.Agent("proxy", "run")

				s.awaitStopover("app1")
				s.take("log", "first on proxy\n")
				s.letGo("app1")
				proxy.Expect(0)
				s.take("log", "second on proxy\nthird on proxy\n")
				app.Expect(0)
			}
		})
	}
}

func TestADelegateServesWhenItsOwnReleaseIsDone(t *testing.T) {
	s := rolledOutRegistry(t, "--once")
	s.Agent("proxy", "run").Expect(0, "has been applied once")
	s.Agent("proxy", "watch")

	s.publishVersion("2", "--limit", "app1")

	s.wantServed("app1", "2")
	s.take("own", "")
}

func TestADelegateServesWhenItsOwnReleaseIsHalted(t *testing.T) {
	s := rolledOutRegistry(t)
	s.publishVersion("2", "--limit", "proxy")
	s.run("proxy")
	s.take("own", "2")

	s.Controller("halt", "2").Expect(0)

	s.Agent("proxy", "run").Expect(4, "is halted")
	s.Agent("proxy", "watch")
	s.wantServed("app1", "1")
	s.take("own", "")
}

func TestADelegateServesAfterARollback(t *testing.T) {
	for _, limit := range []string{"all", "app1"} {
		t.Run("of a release for "+limit, func(t *testing.T) {
			s := rolledOutRegistry(t)
			s.Agent("proxy", "watch")
			s.publishVersion("2", "--limit", limit)
			s.wantServed("app1", "2")

			s.Controller("rollback").Expect(0)

			s.wantServed("app1", "1")
			s.wantServed("app2", "1")
			s.awaitFile("own", "1")
		})
	}
}

func TestADelegateJoinsTheFirstWaveThatNeedsIt(t *testing.T) {
	s := rolledOutRegistry(t)

	s.publishVersion("2", "--waves", "1,100%")

	s.Agent("proxy", "watch")
	s.awaitFile("own", "2")
	s.wantServed("app2", "1")
	s.wantServed("app1", "2")
	s.wantServed("app2", "2")
}

func TestADelegateRefusesAReleaseThatEveryHostHadLeft(t *testing.T) {
	s := rolledOutRegistry(t)
	putBack := s.snapshot("controller", "app1")
	s.publishVersion("2")
	s.run("app1", "app2", "proxy")
	s.takeEntry("app1", "2")
	// Release 3 tells the proxy that no host has a release before 2 any more.
	s.publishVersion("3", "--limit", "proxy")
	s.run("proxy")

	putBack()

	s.Agent("proxy", "watch")
	s.Agent("app1", "run").Expect(4, "proxy cannot serve this release: it is older than release 2")
	s.take("app1", "")
}
