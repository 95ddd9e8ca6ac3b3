package facts

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// deviceLinks holds, for each block device, the other names that lead to it.
type deviceLinks struct {
	IDs     map[string][]string `json:"ids"`
	UUIDs   map[string][]string `json:"uuids"`
	Labels  map[string][]string `json:"labels"`
	Masters map[string][]string `json:"masters"`
}

func (p *probe) linksIn(dir string) map[string][]string {
	links := map[string][]string{}
	for _, name := range p.List(dir) {
		device := p.Link(dir + "/" + name)
		links[device] = append(links[device], name)
	}
	return links
}

func (l deviceLinks) of(device string) *sdk.Dict {
	return sdk.DictOf("ids", l.IDs[device], "uuids", l.UUIDs[device], "labels", l.Labels[device], "masters", l.Masters[device])
}

// textOrNone returns None for empty text.
func textOrNone(text string) sdk.Value {
	return sdk.Pick[sdk.Value](text == "", sdk.None, sdk.Str(text))
}

func humanSize(sectors int64) string {
	size, units := float64(sectors)*512, []string{"Bytes", "KB", "MB", "GB", "TB", "PB", "EB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.2f %s", size, units[0])
}

func blockDevices(p *probe) *sdk.Dict {
	links := deviceLinks{p.linksIn("/dev/disk/by-id"), p.linksIn("/dev/disk/by-uuid"), p.linksIn("/dev/disk/by-label"), map[string][]string{}}
	names := p.List("/sys/block")
	for _, name := range names {
		for _, slave := range p.List("/sys/block/" + name + "/slaves") {
			links.Masters[slave] = append(links.Masters[slave], name)
		}
	}
	var controllers string
	if p.Exists("/sys/bus/pci/devices") {
		controllers, _ = p.output("lspci", "-D")
	}
	devices := sdk.NewDict()
	for _, name := range names {
		devices.Set(name, p.blockDevice(name, links, controllers))
	}
	return sdk.DictOf("devices", devices, "device_links", links)
}

func (p *probe) blockDevice(name string, links deviceLinks, controllers string) *sdk.Dict {
	dir := "/sys/block/" + name
	entries := p.List(dir)
	attribute := func(name string) string {
		if !slices.Contains(entries, "device") {
			return ""
		}
		return p.Read(dir + "/device/" + name)
	}
	sectors, sectorSize := number(p.Read(dir+"/size")), cmp.Or(p.Read(dir+"/queue/logical_block_size"), "512")
	partitions := sdk.NewDict()
	for _, part := range entries {
		if !strings.HasPrefix(part, name) {
			continue
		}
		size, uuid := number(p.Read(dir+"/"+part+"/size")), append(links.UUIDs[part], "")[0]
		partitions.Set(part, sdk.DictOf("links", links.of(part), "start", p.Read(dir+"/"+part+"/start"), "sectors", size,
			"sectorsize", 512, "size", humanSize(size), "uuid", textOrNone(uuid), "holders", p.holders(dir+"/"+part)))
	}
	_, scheduler, _ := strings.Cut(p.Read(dir+"/queue/scheduler"), "[")
	scheduler, _, _ = strings.Cut(scheduler, "]")
	path, _ := os.Readlink(string(p.Root) + dir)
	host := ""
	for line := range strings.Lines(controllers) {
		if slot, description, _ := strings.Cut(strings.TrimSpace(line), " "); strings.Contains(path, "/"+slot+"/") {
			host = description
		}
	}
	device := sdk.DictOf("virtual", 1, "links", links.of(name), "vendor", textOrNone(attribute("vendor")), "model", textOrNone(attribute("model")),
		"sas_address", textOrNone(attribute("sas_address")), "sas_device_handle", textOrNone(attribute("sas_device_handle")),
		"removable", p.Read(dir+"/removable"), "support_discard", p.Read(dir+"/queue/discard_granularity"), "partitions", partitions,
		"rotational", p.Read(dir+"/queue/rotational"), "scheduler_mode", scheduler, "sectors", sectors, "sectorsize", sectorSize,
		"size", humanSize(sectors), "host", host, "holders", p.holders(dir))
	if serial := attribute("serial"); serial != "" {
		device.Set("serial", sdk.Str(serial))
	}
	for _, id := range links.IDs[name] {
		if wwn, ok := strings.CutPrefix(id, "wwn-"); ok {
			device.Set("wwn", sdk.Str(wwn))
		}
	}
	return device
}

func (p *probe) holders(dir string) []string {
	names := p.List(dir + "/holders")
	for i, name := range names {
		names[i] = cmp.Or(p.Read(dir+"/holders/"+name+"/dm/name"), name)
	}
	return names
}
