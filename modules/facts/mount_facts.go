package facts

import (
	"context"
	"slices"
	"strings"
	"time"

	"krikri/internal/py/fnmatch"
	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type mountFactsParams struct {
	Sources   []string  `arg:"sources" doc:"The tables to read: paths, mount for the program, or static, dynamic or all."`
	Binary    sdk.Value `arg:"mount_binary" default:"mount" doc:"The program to ask for the source mount, or when no dynamic table exists."`
	Devices   []string  `arg:"devices" doc:"Wildcards that the device must match."`
	Types     []string  `arg:"fstypes" doc:"Wildcards that the file system's type must match."`
	Timeout   *float64  `arg:"timeout" doc:"The seconds to wait for each file system."`
	OnTimeout string    `arg:"on_timeout" default:"error" choices:"error,warn,ignore" doc:"What a timeout leads to."`
	Aggregate *bool     `arg:"include_aggregate_mounts" doc:"Also list every entry, where a mount point has several."`
}

func mountFactsModule(root machine.Root) *sdk.Module {
	spec := sdk.Spec{Name: "ansible.builtin.mount_facts", Doc: "Lists mounted and configured file systems.", Check: true}
	return sdk.New(spec, func(t *sdk.Task, p *mountFactsParams) (*sdk.Result, error) {
		if p.Timeout != nil && *p.Timeout <= 0 {
			return nil, sdk.Failf("argument 'timeout' must be a positive number or null, not %s", sdk.Repr(*p.Timeout))
		}
		if slices.Contains(p.Sources, "") {
			return nil, sdk.Failf("sources contains an empty string")
		}
		return p.list(&probe{Task: t, Root: root})
	})
}

// sources spells out the aliases, and drops tables that are missing or seen under another name.
func (p *mountFactsParams) sources(host *probe) []string {
	dynamic, static := []string{"/etc/mtab", "/proc/mounts", "/etc/mnttab"}, []string{"/etc/fstab", "/etc/vfstab", "/etc/filesystems"}
	if !slices.ContainsFunc(dynamic, host.Exists) && p.Binary != nil {
		dynamic = []string{"mount"}
	}
	var named, kept, seen []string
	for _, source := range sdk.Pick(len(p.Sources) > 0, p.Sources, []string{"all"}) {
		spelled, ok := map[string][]string{"dynamic": dynamic, "static": static, "all": slices.Concat(dynamic, static)}[source]
		named = append(named, sdk.Pick(ok, spelled, []string{source})...)
	}
	for i, source := range named {
		if slices.Index(named, source) < i {
			host.Warnf("mount_facts option 'sources' contains duplicate entries, repeat sources will be ignored: %s", sdk.Repr(named))
		}
		if actual := sdk.RealPath(string(host.Root) + source); !slices.Contains(seen, actual) && (source == "mount" || host.Exists(source)) {
			kept, seen = append(kept, source), append(seen, actual)
		}
	}
	return kept
}

func (p *mountFactsParams) read(host *probe, source string) ([]mount, error) {
	if source != "mount" {
		return parseMounts(host.Read(source)), nil
	}
	program, err := host.FindProgram(sdk.Text(sdk.ValueOf(p.Binary)))
	if err != nil {
		return nil, err
	}
	out, err := host.Query(sdk.Cmd{Argv: []string{program}, MustSucceed: true})
	if err != nil {
		return nil, err
	}
	var all []mount
	for line := range strings.Lines(out.Stdout) {
		m := mount{line: strings.TrimSpace(line)}
		device, rest, _ := strings.Cut(m.line, " on ")
		if i := strings.LastIndex(rest, " type "); i > 0 {
			kind, options, _ := strings.Cut(rest[i+len(" type "):], " ")
			m.Device, m.Mount, m.Type, m.Options = device, rest[:i], kind, strings.Trim(options, "()")
			all = append(all, m)
		}
	}
	return all, nil
}

func (p *mountFactsParams) list(host *probe) (*sdk.Result, error) {
	fits := func(patterns []string, name string) bool {
		return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return fnmatch.Match(pattern, name) })
	}
	points, uuids := sdk.NewDict(), host.linksIn("/dev/disk/by-uuid")
	var aggregate []*sdk.Dict
	var repeats []string
	for _, source := range p.sources(host) {
		entries, err := p.read(host, source)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, m := range entries {
			if !fits(p.Devices, m.Device) || !fits(p.Types, m.Type) {
				continue
			}
			entry, err := p.describe(host, m, source, uuids)
			if err != nil {
				return nil, err
			}
			if aggregate, names = append(aggregate, entry), append(names, m.Mount); !points.Has(m.Mount) {
				points.Set(m.Mount, entry)
			}
		}
		if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
			repeats = append(repeats, source+" ("+sdk.Repr(names)+")")
		}
	}
	if p.Aggregate == nil && repeats != nil {
		host.Warnf("mount_facts: ignoring repeat mounts in the following sources: %s. "+
			"You can disable this warning by configuring the 'include_aggregate_mounts' option as True or False.", strings.Join(repeats, ", "))
	}
	facts := sdk.DictOf("mount_points", points, "aggregate_mounts", sdk.Pick(sdk.Or(p.Aggregate, false), aggregate, nil))
	return sdk.Changed(false).Set("ansible_facts", facts), nil
}

func (p *mountFactsParams) describe(host *probe, m mount, source string, uuids map[string][]string) (*sdk.Dict, error) {
	const aDay = 86400
	ctx, cancel := context.WithTimeout(host.Task, time.Duration(sdk.Or(p.Timeout, aDay)*float64(time.Second)))
	defer cancel()
	size, ok := await(ctx, host.usage(m.Mount))
	if !ok {
		late := sdk.Failf("Timed out getting mount size for mount %s (type %s) after %s seconds", m.Mount, m.Type, sdk.Repr(p.Timeout))
		switch p.OnTimeout {
		case "error":
			return nil, late
		case "warn":
			host.Warnf("%v", late)
		}
	}
	uuid, named := strings.CutPrefix(m.Device, "UUID=")
	if !named {
		uuid = host.uuidOf(m.Device, uuids)
	}
	entry := dictOf(m).Update(size).Update(sdk.DictOf("uuid", textOrNone(uuid), "ansible_context", sdk.DictOf("source", source, "source_data", m.line)))
	if source == "mount" {
		entry.Delete("dump")
		entry.Delete("passno")
	}
	return entry, nil
}
