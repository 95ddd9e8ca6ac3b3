package standing

import "testing"

func TestARestartInEveryRunNeedsConsent(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  tasks:
    - {name: Restart it, service: {name: postgresql, state: restarted}}
    - uri: {url: "http://127.0.0.1:1/deploys", method: POST}
`, "h1")

	s.publish().Expect(1, `site.yml:3: "Restart it" restarts`, `site.yml:4: "uri" writes to an API`,
		"\n  publish --once ", "\n  publish --every 24h ", "\n  play ")

	s.Agent("h1", "run").Expect(0, "Nothing is assigned")
	s.publish("--once").Expect(0)
	s.publish("--every", "24h", "--name", "nightly").Expect(0)
	s.publish("--check").Expect(0)
}

func TestAnAnsiblePullProjectRepeatsUnasked(t *testing.T) {
	s := newSite(t, "-- local.yml --\n- {hosts: localhost, tasks: [service: {name: app, state: restarted}]}", "h1")

	s.Controller("publish", "local.yml").Expect(0, "Published release")
}
