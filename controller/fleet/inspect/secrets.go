package inspect

import (
	"cmp"
	"path"
	"slices"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/delivery"
	"krikri/controller/fleet/store"
	"krikri/controller/publish/preview"
	"krikri/internal/py/fnmatch"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// Holders lists the hosts and pools to which a kept release gives a secret whose name, path or file name fits a glob.
func (i *Inspector) Holders(glob string) (operator.Holders, error) {
	found := operator.Holders{Holders: []operator.Holder{}}
	if glob == "" {
		return found, api.Errorf(api.Invalid, "cannot look for a secret with no name; give its name, or a glob")
	}
	rows, err := core.Query(i.Core, func(tx *store.Tx) ([]store.Assignment, error) {
		return slices.Concat(tx.Assignments().Kept(), tx.Assignments().ServedOnly()), nil
	})
	if err != nil {
		return found, err
	}
	o := i.newOpener()
	places := map[[3]string]int{}
	for _, row := range rows {
		part, err := core.Query(i.Core, func(tx *store.Tx) (*delivery.HostRelease, error) { return delivery.Load(tx, row) })
		if err != nil {
			return found, err
		}
		secrets, err := o.secrets(part)
		if err != nil {
			return found, err
		}
		for _, secret := range secrets {
			fits := fnmatch.Match(glob, secret.Name) || (secret.IsFile && fnmatch.Match(glob, path.Base(secret.Name)))
			if !fits {
				continue
			}
			key := [3]string{row.Host, part.Manifest.Assignment, secret.Label}
			if _, isListed := places[key]; !isListed {
				places[key] = len(found.Holders)
				found.Holders = append(found.Holders, operator.Holder{Host: row.Host, Assignment: part.Manifest.Assignment, Secret: secret})
			}
			holder := &found.Holders[places[key]]
			holder.Releases = append(holder.Releases, row.Sequence)
			slices.SortFunc(holder.Releases, func(a, b uint64) int { return cmp.Compare(b, a) })
		}
	}
	return found, nil
}

// secrets lists those in a host's part of a release.
func (o *opener) secrets(part *delivery.HostRelease) ([]operator.Secret, error) {
	share, listings, err := o.open(part)
	if err != nil {
		return nil, err
	}
	var labels, paths []string
	for _, listing := range listings {
		labels = append(labels, listing.secrets...)
		for _, file := range listing.Files {
			if file.Content != nil {
				paths = append(paths, file.Path)
			}
		}
	}
	secrets, err := preview.Secrets(share, labels, paths)
	return append([]operator.Secret{}, secrets...), err
}
