package shares_test

import (
	"strings"
	"testing"

	"krikri/controller/publish/shares"
)

func TestWhichPlaysNeedConsentToRepeat(t *testing.T) {
	const (
		restart  = "service: {name: app, state: restarted}"
		probe    = "{command: probe, register: r}, "
		restarts = "restarts or reloads"
		writes   = "writes to an API"
		drains   = "changes another host"
	)
	for play, want := range map[string]string{
		"tasks: [" + restart + "]":                                                                               restarts,
		"tasks: [{" + restart + ", changed_when: false}]":                                                        restarts,
		"vars: {go: true}, tasks: [{" + restart + ", when: go | bool}]":                                          restarts,
		"vars: {go: false}, tasks: [{" + restart + ", when: go | bool}]":                                         "",
		"tasks: [{" + restart + `, when: "inventory_hostname == 'web2'"}]`:                                       restarts,
		"tasks: [{" + restart + `, when: "inventory_hostname == 'web9'"}]`:                                       "",
		"tasks: [{" + restart + ", when: asked | default(false)}]":                                               "",
		"tasks: [{" + restart + ", when: ansible_uptime_seconds > 9}]":                                           "",
		"tasks: [{" + restart + `, when: "lookup('env', 'HOME') == 'x'"}]`:                                       "",
		"tasks: [{" + restart + ", tags: never}]":                                                                "",
		"tasks: [{" + restart + ", check_mode: true}]":                                                           "",
		"tasks: [" + probe + "{" + restart + ", when: r is changed}]":                                            "",
		"tasks: [" + probe + "{block: [" + restart + "], when: r.rc == 1}]":                                      "",
		"tasks: [" + probe + "{meta: end_host, when: r.rc == 0}, " + restart + "]":                               "",
		"tasks: [" + probe + "{" + restart + ", loop: '{{ r.stdout_lines }}'}]":                                  "",
		"vars: {all: [a]}, tasks: [{" + restart + ", loop: '{{ all }}'}]":                                        restarts,
		"vars: {all: []}, tasks: [{" + restart + ", loop: '{{ all }}'}]":                                         "",
		"tasks: [{block: [ping: ], rescue: [" + restart + "]}]":                                                  "",
		"tasks: [{ping: , notify: h}], handlers: [{name: h, " + restart + "}]":                                   "",
		"vars: {s: restarted}, tasks: [service: {name: a, state: '{{ s }}'}]":                                    restarts,
		"vars: {s: started}, tasks: [service: {name: a, state: '{{ s }}'}]":                                      "",
		"tasks: [" + probe + `service: "name=a state={{ 'restarted' if r.rc else 'started' }}"]`:                 "",
		"tasks: [" + probe + "{set_fact: go=1, when: r.rc}, {" + restart + ", when: go is defined}]":             "",
		"tasks: [" + probe + "{set_fact: {go: true}, when: r.rc}, {" + restart + ", when: go | default(false)}]": "",
		"tasks: [" + probe + "{set_fact: {go: '{{ r.rc }}'}}, {" + restart + ", when: go}]":                      "",
		"tasks: [command: systemctl restart app]":                                                                restarts,
		"tasks: [shell: nginx -t && /usr/sbin/service nginx reload || true]":                                     restarts,
		"tasks: [shell: pidof app || systemctl restart app]":                                                     "",
		"tasks: [command: systemctl restart app creates=/run/app]":                                               "",
		"tasks: [command: echo systemctl restart app]":                                                           "",
		"tasks: [uri: {url: 'http://api', method: post}]":                                                        writes,
		"tasks: [command: curl -X POST http://api]":                                                              writes,
		"tasks: [{uri: {url: 'http://api', method: POST}, changed_when: false}]":                                 "",
		"tasks: [uri: {url: 'http://api'}]":                                                                      "",
		"serial: 1, tasks: [{command: drain, delegate_to: db1}]":                                                 drains,
		"serial: 1, tasks: [{command: look, delegate_to: db1, changed_when: false}]":                             "",
		"serial: 1, tasks: [{wait_for: {port: 80}, delegate_to: db1}]":                                           "",
		`tasks: [{service: {name: a, state: "{{ item }}"}, loop: [started, restarted]}]`:                         restarts,
		`tasks: [{command: "{{ item }}", loop: [ls, systemctl restart app]}]`:                                    restarts,
		`tasks: [service: {name: a, state: "{{ wanted | default('restarted') }}"}]`:                              restarts,
		"tasks: [{command: migrate, notify: h}], handlers: [{name: h, " + restart + "}]":                         restarts,
		"tasks: [{command: migrate creates=/a, notify: h}], handlers: [{name: h, " + restart + "}]":              "",
		"tasks: [{command: migrate, notify: h}], handlers: [{name: h, reboot: }]":                                "reboots",
		"tasks: [service: name=a state=stopped, service: name=a state=started]":                                  "stops a service",
		"tasks: [service: name=a state=stopped, service: name=b state=started]":                                  "",
		"tasks: [{" + restart + ", when: not ansible_check_mode}]":                                               restarts,
		"tasks: [shell: sudo -u app pm2 restart app]":                                                            restarts,
		"tasks: [shell: A=1 timeout 60 bash -c 'systemctl restart app']":                                         restarts,
		"tasks: [shell: if true; then ls; fi; systemctl restart app]":                                            restarts,
		"tasks: [shell: systemctl is-active app || systemctl restart app]":                                       "",
		"tasks: [shell: cmp a b && exit 0; systemctl restart app]":                                               "",
		`tasks: [shell: "cat <<END\nsystemctl restart app\nEND"]`:                                                "",
		"tasks: [command: curl -d a=1 http://api]":                                                               writes,
		"tasks: [command: curl -G -d a=1 http://api]":                                                            "",
		"serial: 1, tasks: [command: upgrade]":                                                                   "",
		"tasks: [{command: tell, delegate_to: db1}]":                                                             "",
	} {
		t.Run(play, func(t *testing.T) {
			s := setup{files: "-- site.yml --\n- {hosts: web, " + play + "}\n"}

			_, err := shares.New(s.open(t), shares.Options{}).Standing(t.Context())

			if want == "" {
				check(t, err)
				return
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("want a refusal that says %q, got %v", want, err)
			}
			for _, consent := range []shares.Options{{Once: true}, {Every: true}} {
				_, err := shares.New(s.open(t), consent).Standing(t.Context())
				check(t, err)
			}
		})
	}
}

func TestAFileNamedByAFactNeedsConsentOnlyOnItsSystem(t *testing.T) {
	s := setup{files: `
-- site.yml --
- {hosts: web, tasks: [include_tasks: "{{ ansible_os_family }}.yml"]}
-- Debian.yml --
- ping:
-- Suse.yml --
- service: name=app state=restarted
`}
	for families, isRefused := range map[string]bool{"": false, "Debian Debian": false, "Debian Suse": true} {
		_, err := shares.New(s.open(t), reporting(strings.Fields(families)...)).Standing(t.Context())

		if (err != nil && strings.Contains(err.Error(), "Suse.yml:1")) != isRefused {
			t.Errorf("on %q: want a refusal: %v, got %v", families, isRefused, err)
		}
	}
}

func TestARebootForOneSystemNeedsConsentOnceAHostHasReportedThat(t *testing.T) {
	s := setup{files: "-- site.yml --\n- {hosts: web, tasks: [{reboot: , when: ansible_os_family == 'Suse'}]}\n"}
	for families, isRefused := range map[string]bool{"Debian Debian": false, "Debian Suse": true} {
		_, err := shares.New(s.open(t), reporting(strings.Fields(families)...)).Standing(t.Context())

		if (err != nil && strings.Contains(err.Error(), "reboots")) != isRefused {
			t.Errorf("on %q: want a refusal: %v, got %v", families, isRefused, err)
		}
	}
}
