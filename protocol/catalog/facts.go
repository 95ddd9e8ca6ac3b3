package catalog

import (
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
)

// FactsModulesSetting is the setting of ansible.cfg that lists the modules of gather_facts.
const FactsModulesSetting = "FACTS_MODULES"

// networkSystems lists the values of ansible_network_os, less their collections, that have a module for facts.
var networkSystems = []string{"asa", "eos", "exos", "frr", "ios", "iosxr", "ironware", "junos", "nxos", "slxos", "voss", "vyos"}

// FactsModules returns the modules that gather_facts runs, given those that are asked for,
// each of which may be several with commas. The name "smart" stands for the module of
// networkOS, or for setup if that is empty.
func FactsModules(asked []string, networkOS string) ([]string, error) {
	var modules []string
	isSmart := false
	for name := range strings.SplitSeq(strings.Join(asked, ","), ",") {
		name = strings.TrimSpace(name)
		if name == "smart" {
			isSmart = true
		} else if name != "" {
			modules = append(modules, name)
		}
	}
	isSetup := func(name string) bool { return fqcn.Short(name) == "setup" }
	switch system := networkOS[strings.LastIndexByte(networkOS, '.')+1:]; {
	case !isSmart:
	case networkOS == "" && !slices.ContainsFunc(modules, isSetup):
		modules = append(modules, "setup")
	case slices.Contains(networkSystems, system):
		modules = append(modules, networkOS+"_facts")
	case len(modules) == 0:
		return nil, fmt.Errorf("No fact modules available and we could not find a fact module for your network OS (%s), "+
			"try setting one via the `FACTS_MODULES` configuration.", networkOS)
	}
	return modules, nil
}
