package facts

import (
	"cmp"
	"strings"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

func hardware(p *probe) *sdk.Dict {
	uptime, _, _ := strings.Cut(p.Read("/proc/uptime"), ".")
	return processors(p).Update(memory(p)).Update(firmware(p)).Update(blockDevices(p)).
		Update(sdk.DictOf("uptime_seconds", number(uptime), "lvm", logicalVolumes(p), "mounts", mounts(p)))
}

func processors(p *probe) *sdk.Dict {
	var names []string
	var socket string
	facts, cores := sdk.NewDict(), map[string]int64{}
	var threads, siblings, coresPerSocket int64
	for line := range strings.Lines(p.Read("/proc/cpuinfo")) {
		key, text, _ := strings.Cut(line, ":")
		switch key, text = strings.TrimSpace(key), strings.TrimSpace(text); key {
		case "processor":
			threads++
			names = append(names, text)
		case "model name", "Processor", "vendor_id", "cpu", "Vendor":
			names = append(names, text)
		case "# processors":
			threads = number(text)
		case "physical id":
			socket, cores[text] = text, max(1, cores[text])
		case "cpu cores":
			cores[socket] = number(text)
			coresPerSocket = cmp.Or(coresPerSocket, cores[socket])
		case "siblings":
			siblings = cmp.Or(siblings, number(text))
		case "flags":
			if !facts.Has("flags") {
				facts.Set("flags", sdk.ValueOf(strings.Fields(text)))
			}
		}
	}
	sockets, coresPerSocket := cmp.Or(int64(len(cores)), threads), max(1, coresPerSocket)
	perCore := max(1, siblings/coresPerSocket)
	var usable unix.CPUSet
	_ = unix.SchedGetaffinity(0, &usable) // on failure the count is zero
	return facts.Update(sdk.DictOf("processor", names, "processor_count", sockets, "processor_cores", coresPerSocket,
		"processor_threads_per_core", perCore, "processor_vcpus", threads, "processor_nproc", cmp.Or(int64(usable.Count()), threads)))
}

func memory(p *probe) *sdk.Dict {
	info := colonPairs(p.Read("/proc/meminfo"))
	mb := func(name string) int64 { return number(strings.TrimSuffix(info[name], "kB")) / 1024 }
	total, free, swap, swapFree := mb("MemTotal"), mb("MemFree"), mb("SwapTotal"), mb("SwapFree")
	spare := free + mb("Cached") + mb("Buffers")
	return sdk.DictOf("memtotal_mb", total, "memfree_mb", free, "swaptotal_mb", swap, "swapfree_mb", swapFree, "memory_mb", sdk.DictOf(
		"real", sdk.DictOf("total", total, "used", total-free, "free", free),
		"nocache", sdk.DictOf("free", spare, "used", total-spare),
		"swap", sdk.DictOf("total", swap, "free", swapFree, "used", swap-swapFree, "cached", mb("SwapCached"))))
}

func (p *probe) dmi(name string) string { return p.Read("/sys/devices/virtual/dmi/id/" + name) }

// chassisTypes names the enclosure types of SMBIOS, from 1.
const chassisTypes = "Other,Unknown,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,Tower,Portable,Laptop,Notebook,Hand Held," +
	"Docking Station,All In One,Sub Notebook,Space-saving,Lunch Box,Main Server Chassis,Expansion Chassis,Sub Chassis," +
	"Bus Expansion Chassis,Peripheral Chassis,RAID Chassis,Rack Mount Chassis,Sealed-case PC,Multi-system,CompactPCI,AdvancedTCA," +
	"Blade,Blade Enclosure,Tablet,Convertible,Detachable,IoT Gateway,Embedded PC,Mini PC,Stick PC"

func firmware(p *probe) *sdk.Dict {
	facts := sdk.NewDict()
	for name := range strings.FieldsSeq("bios_date bios_vendor bios_version board_asset_tag board_name board_serial board_vendor board_version " +
		"chassis_asset_tag chassis_serial chassis_vendor chassis_version product_name product_serial product_uuid product_version") {
		facts.Set(name, sdk.Str(cmp.Or(p.dmi(name), "NA")))
	}
	form := "NA"
	if n, types := number(p.dmi("chassis_type")), strings.Split(chassisTypes, ","); n > 0 && n <= int64(len(types)) {
		form = types[n-1]
	}
	return facts.Update(sdk.DictOf("form_factor", form, "system_vendor", cmp.Or(p.dmi("sys_vendor"), "NA")))
}

func logicalVolumes(p *probe) any {
	if unix.Geteuid() != 0 || !p.HasProgram("vgs") {
		return "N/A"
	}
	report := func(program, fields string, names ...string) *sdk.Dict {
		out, _ := p.output(program, "--noheadings", "--nosuffix", "--units", "g", "--separator", ",", "-o", fields)
		table := sdk.NewDict()
		for line := range strings.Lines(out) {
			if row := strings.Split(strings.TrimSpace(line), ","); len(row) == len(names)+1 {
				entry := sdk.NewDict()
				for i, name := range names {
					entry.Set(name, sdk.Str(row[i+1]))
				}
				table.Set(row[0], entry)
			}
		}
		return table
	}
	return sdk.DictOf("lvs", report("lvs", "lv_name,lv_size,vg_name", "size_g", "vg"),
		"vgs", report("vgs", "vg_name,vg_size,vg_free,lv_count,pv_count", "size_g", "free_g", "num_lvs", "num_pvs"),
		"pvs", report("pvs", "pv_name,pv_size,pv_free,vg_name", "size_g", "free_g", "vg"))
}
