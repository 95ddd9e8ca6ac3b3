package services

import (
	"testing"

	"krikri/modules/sdk/sdktest"
)

func TestSystemdConverges(t *testing.T) {
	h := sdktest.New(t, systemdModule())
	h.Write("active", "inactive")
	h.Write("enabled", "disabled")
	h.Program("systemctl", `case $1 in
show) [ "$2" = web ] || exec echo LoadState=not-found
  printf 'LoadState=loaded\nExecStart={ a\nb=c }\nActiveState=%s\n' "$(cat active)" ;;
is-enabled) cat enabled; grep -q ^enabled enabled ;;
enable) echo enabled >enabled ;;
start) echo active >active ;;
*) echo refused >&2; exit 1 ;;
esac`)
	h.Converge("systemd_service", sdktest.Args{"name": "web", "state": "started", "enabled": true}).Want("status.ExecStart", "{ a\nb=c }")
	h.Run("systemd_service", sdktest.Args{"name": "web", "state": "reloaded"}).WantFailure("Unable to reload service web: refused\n")
	h.Run("systemd_service", sdktest.Args{"name": "x", "state": "stopped"}).WantFailure("Could not find the requested service x: host")
}

func TestServiceDrivesOpenRC(t *testing.T) {
	h := sdktest.New(t, serviceModule("."))
	h.Write("etc/init.d/web", "#!/bin/sh\ncase $1 in start) echo \"$2\" >up ;; status) test -e up ;; esac\n")
	h.Program("rc-update", `mkdir -p etc/runlevels/$3 && touch etc/runlevels/$3/$2`)
	h.Converge("service", sdktest.Args{"name": "web", "state": "started", "enabled": true, "runlevel": "boot", "args": "'a b'"})
	h.WantFile("up", "a b\n")
	h.WantFile("etc/runlevels/boot/web", "")
}

func TestCronFile(t *testing.T) {
	h := sdktest.New(t, cronModule("."))
	h.Write("etc/cron.d/site", "A=1\n#Ansible: lost\n#Ansible: kept\n@daily root kept\n5 * * * * root by hand")
	for _, args := range []sdktest.Args{
		{"name": "adopted", "minute": 5, "job": "by hand"},
		{"name": "lost", "state": "absent"},
		{"name": "B", "env": true, "job": "x y", "insertafter": "A"},
		{"name": "kept", "special_time": "reboot", "job": "kept", "disabled": true},
	} {
		args["cron_file"], args["user"] = "site", "root"
		h.Converge("cron", args)
	}
	h.WantFile("etc/cron.d/site", "A=1\nB=\"x y\"\n#Ansible: kept\n#@reboot root kept\n#Ansible: adopted\n5 * * * * root by hand\n")
}

func TestSystemdThatCannotShowAUnit(t *testing.T) {
	h := sdktest.New(t, systemdModule())
	h.Write("active", "inactive")
	h.Program("systemctl", `case $1 in
show) echo Type=simple; echo 'Failed to parse bus message: Invalid argument' >&2; exit 1 ;;
is-enabled) [ "$2" = web ] && echo enabled ;;
is-active) cat active; grep -q ^active active ;;
start) echo active >active ;;
stop) echo inactive >active ;;
esac`)
	h.Converge("systemd_service", sdktest.Args{"name": "web", "state": "started"}).Want("status.Type", "simple")
	h.Converge("systemd_service", sdktest.Args{"name": "web", "state": "stopped"})
	h.Run("systemd_service", sdktest.Args{"name": "x", "state": "started"}).WantFailure("Could not find the requested service x: host")
}

func TestCronJobOfSeveralLines(t *testing.T) {
	h := sdktest.New(t, cronModule("."))
	const byHand = "5 * * * * root by hand\n"
	h.Write("etc/cron.d/site", "#Ansible: both\n@daily root a\n@hourly root b\n@hourly root b\n"+byHand)
	task := sdktest.Args{"cron_file": "site", "user": "root", "name": "both\n", "special_time": "daily", "job": "a\r\n@hourly root b\n"}
	h.Converge("cron", task)
	h.WantFile("etc/cron.d/site", "#Ansible: both\n@daily root a\n@hourly root b\n"+byHand)
	task["disabled"] = true
	h.Converge("cron", task)
	h.WantFile("etc/cron.d/site", "#Ansible: both\n#@daily root a\n#@hourly root b\n"+byHand)
	task["state"] = "absent"
	h.Converge("cron", task)
	h.WantFile("etc/cron.d/site", byHand)

	variable := sdktest.Args{"cron_file": "site", "user": "root", "env": true, "name": "A", "job": "x\n"}
	h.Converge("cron", variable)
	variable["job"] = "x\ny"
	h.Run("cron", variable).WantFailure("cannot set A to several lines: cron reads a variable from one. Join the lines")
	h.WantFile("etc/cron.d/site", "A=\"x\"\n"+byHand)
}
