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
