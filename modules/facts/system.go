package facts

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
	"krikri/protocol/module"
)

func selinux(p *probe) *sdk.Dict {
	status := sdk.DictOf("status", "disabled")
	if enforce := p.Read("/sys/fs/selinux/enforce"); enforce != "" {
		config := p.Variables("/etc/selinux/config")
		status = sdk.DictOf("status", "enabled", "policyvers", number(p.Read("/sys/fs/selinux/policyvers")),
			"config_mode", cmp.Or(config["SELINUX"], "unknown"), "mode", sdk.Pick(enforce == "1", "enforcing", "permissive"),
			"type", cmp.Or(config["SELINUXTYPE"], "unknown"))
	}
	return sdk.DictOf("selinux", status, "selinux_python_present", true)
}

func apparmor(p *probe) *sdk.Dict {
	return sdk.DictOf("apparmor", sdk.DictOf("status", sdk.Pick(p.Exists("/sys/kernel/security/apparmor"), "enabled", "disabled")))
}

func fips(p *probe) *sdk.Dict {
	return sdk.DictOf("fips", p.Read("/proc/sys/crypto/fips_enabled") == "1")
}

// capabilities asks capsh, since the facts are pieces of its text.
func capabilities(p *probe) *sdk.Dict {
	out, ok := p.output("capsh", "--print")
	if !ok {
		return sdk.DictOf("system_capabilities_enforced", "N/A", "system_capabilities", "N/A")
	}
	current, held := colonPairs(out)["Current"], []string{}
	if parts := strings.Split(current, "="); current != "=ep" && len(parts) > 1 {
		held = strings.Split(strings.TrimSpace(parts[1]), ",")
	}
	return sdk.DictOf("system_capabilities_enforced", sdk.Pick(current == "=ep", "False", "True"), "system_capabilities", held)
}

func kernelArguments(p *probe) *sdk.Dict {
	words, _ := sdk.SplitWords(p.Read("/proc/cmdline"))
	last, every := sdk.NewDict(), sdk.NewDict()
	for _, word := range words {
		name, text, assigned := strings.Cut(word, "=")
		v := sdk.Pick[sdk.Value](assigned, sdk.Str(text), sdk.Bool(true))
		last.Set(name, v)
		earlier, again := every.Get(name)
		if list, ok := earlier.(*sdk.List); ok && assigned {
			list.Append(v)
		} else {
			every.Set(name, sdk.Pick[sdk.Value](again && assigned, sdk.NewList(earlier, v), v))
		}
	}
	return sdk.DictOf("cmdline", last, "proc_cmdline", every)
}

// localZone reads the zone anew, since an earlier task may have changed it.
func (p *probe) localZone() *time.Location {
	if name := strings.TrimPrefix(p.Getenv("TZ"), ":"); name != "" {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone
		}
	}
	data, _ := os.ReadFile(string(p.Root) + "/etc/localtime")
	if zone, err := time.LoadLocationFromTZData("Local", data); err == nil {
		return zone
	}
	return time.UTC
}

func dateTime(p *probe) *sdk.Dict {
	now := time.Now().In(p.localZone())
	summer := now
	for month := 1; month <= 12 && !summer.IsDST(); month++ {
		summer = now.AddDate(0, month, 0)
	}
	epoch, micro := strconv.FormatInt(now.Unix(), 10), fmt.Sprintf("%06d", now.Nanosecond()/1000)
	week := (now.YearDay() + 6 - (int(now.Weekday())+6)%7) / 7
	return sdk.DictOf("date_time", sdk.DictOf(
		"year", now.Format("2006"), "month", now.Format("01"), "weekday", now.Weekday().String(),
		"weekday_number", strconv.Itoa(int(now.Weekday())), "weeknumber", fmt.Sprintf("%02d", week), "day", now.Format("02"),
		"hour", now.Format("15"), "minute", now.Format("04"), "second", now.Format("05"), "epoch", epoch, "epoch_int", epoch,
		"date", now.Format(time.DateOnly), "time", now.Format(time.TimeOnly),
		"iso8601_micro", now.UTC().Format("2006-01-02T15:04:05.000000Z"), "iso8601", now.UTC().Format(time.RFC3339),
		"iso8601_basic", now.Format("20060102T150405")+micro, "iso8601_basic_short", now.Format("20060102T150405"),
		"tz", now.Format("MST"), "tz_dst", summer.Format("MST"), "tz_offset", now.Format("-0700")))
}

func environment(p *probe) *sdk.Dict {
	env := sdk.NewDict()
	for _, entry := range p.Environ() {
		if name, text, _ := strings.Cut(entry, "="); name != module.PythonVariable {
			env.Set(name, sdk.Str(text))
		}
	}
	if dir, err := os.Getwd(); err == nil { // a login shell would set it
		env.Set("PWD", sdk.Str(dir))
	}
	return sdk.DictOf("env", env)
}

func hostKeys(p *probe) *sdk.Dict {
	keys := sdk.NewDict()
	for _, algorithm := range []string{"dsa", "rsa", "ecdsa", "ed25519"} {
		if words := strings.Fields(p.Read("/etc/ssh/ssh_host_" + algorithm + "_key.pub")); len(words) > 1 {
			name := "ssh_host_key_" + algorithm + "_public"
			keys.Set(name, sdk.Str(words[1])).Set(name+"_keytype", sdk.Str(words[0]))
		}
	}
	return keys
}

func user(p *probe) *sdk.Dict {
	name := cmp.Or(p.Getenv("LOGNAME"), p.Getenv("USER"))
	u, ok := p.UserByName(name)
	if !ok {
		u, _ = p.UserByID(os.Getuid())
	}
	return sdk.DictOf("user_id", cmp.Or(name, u.Name), "user_uid", u.UID, "user_gid", u.GID, "user_gecos", u.Gecos, "user_dir", u.Home, "user_shell", u.Shell,
		"real_user_id", os.Getuid(), "effective_user_id", os.Geteuid(), "real_group_id", os.Getgid(), "effective_group_id", os.Getegid())
}

func resolver(p *probe) *sdk.Dict {
	dns := sdk.NewDict()
	var servers []string
	for line := range strings.Lines(p.Read("/etc/resolv.conf")) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch words[0] {
		case "nameserver":
			servers = append(servers, words[1:]...)
			dns.Set("nameservers", sdk.ValueOf(servers))
		case "domain":
			dns.Set("domain", sdk.Str(words[1]))
		case "search", "sortlist":
			dns.Set(words[0], sdk.ValueOf(words[1:]))
		case "options":
			options := sdk.NewDict()
			for _, word := range words[1:] {
				name, text, assigned := strings.Cut(word, ":")
				options.Set(name, sdk.Pick[sdk.Value](assigned, sdk.Str(text), sdk.Bool(true)))
			}
			dns.Set("options", options)
		}
	}
	return sdk.DictOf("dns", dns)
}

func chroot(p *probe) *sdk.Dict {
	own, ownErr := os.Stat("/")
	first, firstErr := os.Stat("/proc/1/root/.")
	return sdk.DictOf("is_chroot", p.Getenv("debian_chroot") != "" || ownErr == nil && firstErr == nil && !os.SameFile(own, first))
}

func loadAverage(*probe) *sdk.Dict {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return nil
	}
	load := func(i int) float64 { return float64(info.Loads[i]) / (1 << unix.SI_LOAD_SHIFT) }
	return sdk.DictOf("loadavg", sdk.DictOf("1m", load(0), "5m", load(1), "15m", load(2)))
}

func fibreChannel(p *probe) *sdk.Dict {
	var names []string
	for _, host := range p.List("/sys/class/fc_host") {
		names = append(names, strings.TrimPrefix(p.Read("/sys/class/fc_host/"+host+"/port_name"), "0x"))
	}
	return sdk.DictOf("fibre_channel_wwn", names)
}

func iscsi(p *probe) *sdk.Dict {
	return sdk.DictOf("iscsi_iqn", p.Variables("/etc/iscsi/initiatorname.iscsi")["InitiatorName"])
}

func nvme(p *probe) *sdk.Dict {
	for line := range strings.Lines(p.Read("/etc/nvme/hostnqn")) {
		if strings.HasPrefix(line, "nqn.") {
			return sdk.DictOf("hostnqn", strings.TrimSpace(line))
		}
	}
	return sdk.DictOf("hostnqn", "")
}
