package settings

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type hostnameParams struct {
	Name string `arg:"name,required" doc:"The host's name."`
	Use  string `arg:"use" choices:"alpine,debian,freebsd,generic,macos,macosx,darwin,openbsd,openrc,redhat,sles,solaris,systemd" doc:"Whose way of storing the name to follow; by default the host's own."`
}

// nameFile is where the name is kept across boots: a file, or a variable in one.
type nameFile struct{ path, variable string }

const host = machine.Root("")

func (f nameFile) read() string {
	if f.variable != "" {
		return host.Variables(f.path)[f.variable]
	}
	for line := range strings.Lines(host.Read(f.path)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return line
		}
	}
	return ""
}

func (f nameFile) write(t *sdk.Task, name string) error {
	lines := []string{name}
	if f.variable != "" {
		old, err := sdk.ReadFile(f.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		lines = slices.DeleteFunc(strings.Split(strings.TrimSpace(string(old)), "\n"), func(line string) bool {
			return strings.HasPrefix(strings.TrimSpace(line), f.variable+"=")
		})
		lines = append(lines, f.variable+"="+sdk.Pick(f.variable == "hostname", `"`+name+`"`, name))
	}
	// In a container the file is a mount point.
	return t.WriteFile(sdk.RealPath(f.path), strings.NewReader(strings.TrimLeft(strings.Join(lines, "\n"), "\n")+"\n"), sdk.Write{Attrs: &sdk.FileAttrs{UnsafeWrites: true}})
}

func hostnameModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.hostname", Doc: "Sets the host's name, now and for later boots.", Check: true, Diff: true}, setHostname)
}

func setHostname(t *sdk.Task, p *hostnameParams) (*sdk.Result, error) {
	file := nameFile{path: "/etc/hostname"}
	viaSystemd := p.Use == "systemd" || (p.Use == "" || p.Use == "debian") && host.BootedWithSystemd()
	switch p.Use {
	case "redhat":
		file = nameFile{"/etc/sysconfig/network", "HOSTNAME"}
	case "openrc":
		file = nameFile{"/etc/conf.d/hostname", "hostname"}
	case "sles":
		file.path = "/etc/HOSTNAME"
	case "", "systemd", "debian", "alpine":
	default:
		return nil, sdk.Failf("cannot set the name in the %s way on Linux; leave out the option use", p.Use)
	}
	if len(p.Name) > 64 {
		return nil, sdk.Failf("name cannot be longer than 64 characters on systemd servers, try a shorter name")
	}
	current, _ := os.Hostname()
	stored := file.read()
	result := sdk.Changed(current != p.Name || stored != p.Name).Set("name", p.Name)
	if result.Changed {
		before := sdk.Pick(current != p.Name, current, stored)
		result.Set("diff", sdk.DictOf("after", "hostname = "+p.Name+"\n", "before", "hostname = "+before+"\n"))
		if err := t.Change(func() error { return applyName(t, p.Name, file, viaSystemd) }); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(t, 10*time.Second)
	defer cancel()
	fqdn := host.FQDN(ctx, sdk.Pick(t.Check, current, p.Name))
	short, _, _ := strings.Cut(p.Name, ".")
	_, domain, _ := strings.Cut(fqdn, ".")
	return result.Set("ansible_facts", sdk.DictOf("ansible_hostname", short, "ansible_nodename", p.Name, "ansible_fqdn", fqdn, "ansible_domain", domain)), nil
}

func applyName(t *sdk.Task, name string, file nameFile, viaSystemd bool) error {
	if !viaSystemd {
		if err := unix.Sethostname([]byte(name)); err != nil {
			return sdk.Failf("cannot set the host's name to %q: %s", name, sdk.Strerror(err))
		}
		return file.write(t, name)
	}
	for _, scope := range [][]string{{"--pretty", "--static"}, {"--transient"}} {
		out, err := t.Exec(sdk.Command(slices.Concat([]string{"hostnamectl"}, scope, []string{"set-hostname", "--", name})...))
		if err != nil {
			return err
		}
		if out.RC != 0 {
			return sdk.Failf("Command failed rc=%d, out=%s, err=%s", out.RC, out.Stdout, out.Stderr)
		}
	}
	return nil
}
