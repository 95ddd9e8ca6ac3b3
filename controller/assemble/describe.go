package assemble

import (
	"maps"
	"slices"

	"krikri/internal/value"
	"krikri/protocol/play"
)

// Describe names the variables and the plays in what a host receives.
func Describe(share []byte, bundles [][]byte) (variables, plays []string, err error) {
	var own play.Share
	if err := play.ShareFormat.Unmarshal(share, &own); err != nil {
		return nil, nil, err
	}
	add := func(whose string, vars *value.Dict) {
		for name := range vars.Named() {
			variables = append(variables, whose+name)
		}
	}
	for identity, inventory := range own.Identities {
		whose := ""
		if identity == play.Localhost {
			whose = "localhost: "
		}
		for _, vars := range append(slices.Collect(maps.Values(inventory.ByDir)), inventory.Vars) {
			add(whose, vars)
		}
	}
	for path, file := range own.VarsFiles {
		add(path+": ", file.Vars)
	}
	for group, vars := range own.GroupVars {
		add("group "+group+": ", vars)
	}
	for _, document := range bundles {
		var bundle play.Bundle
		if err := play.BundleFormat.Unmarshal(document, &bundle); err != nil {
			return nil, nil, err
		}
		switch {
		case bundle.Play != nil:
			plays = append(plays, value.Text(bundle.Play.Name.Value))
		case bundle.Guests != nil:
			for host, vars := range bundle.Guests.Hosts {
				add(host+": ", vars)
			}
		case bundle.Fleet != nil:
			add("extra: ", bundle.Fleet.Extra)
			for host, inventory := range bundle.Fleet.Peers {
				add(host+": ", inventory.Vars)
			}
		}
	}
	slices.Sort(variables)
	return slices.Compact(variables), plays, nil
}
