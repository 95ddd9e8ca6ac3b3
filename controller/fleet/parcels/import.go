package parcels

import (
	"errors"
	"fmt"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/orders"
	"krikri/controller/fleet/reports"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/parcel"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// Importer takes in parcels of reports.
type Importer struct {
	Core    *core.Core
	Reports *reports.Collector
}

// Import stores all the reports of a parcel, or none.
func (i *Importer) Import(by access.Operator, data []byte) (imported operator.Imported, err error) {
	err = i.Core.Act(by.Name, "import", func(tx *core.Change) (string, error) {
		host, opened, err := i.open(tx.Tx, data)
		if err != nil {
			return "", api.Errorf(api.Invalid, "%v", err)
		}
		imported = operator.Imported{Host: host.Name, Reports: len(opened.Reports)}
		imported.New, err = i.addReports(tx, host.Name, opened.Reports)
		if err != nil {
			return "", err
		}
		saveStatus(tx, host, opened.CheckIn)
		return fmt.Sprintf("%s, reports: %d", host.Name, imported.Reports), nil
	})
	return imported, err
}

// open returns a parcel's content, and the host that has signed it.
func (i *Importer) open(tx *store.Tx, data []byte) (host store.Host, opened *parcel.Reports, err error) {
	opened, err = parcel.OpenReports(data, func(claimed *parcel.Reports) (api.HostKey, error) {
		if claimed.Fleet != i.Core.Keys.Ring().Fleet {
			return api.HostKey{}, errors.New("it is from another fleet")
		}
		var found bool
		host, found = tx.Hosts().Get(claimed.Host)
		if !found || host.Revoked {
			return api.HostKey{}, fmt.Errorf("host %.260q is not enrolled, or has been revoked", claimed.Host)
		}
		return host.Key, nil
	})
	return host, opened, err
}

// addReports stores a host's reports, and returns how many were new.
func (i *Importer) addReports(tx *core.Change, host string, documents [][]byte) (added int, err error) {
	known := tx.Runs().Numbers(host)
	for _, document := range documents {
		var r report.Report
		if err := wire.DecodeFlat(document, &r); err != nil {
			return 0, api.Errorf(api.Invalid, "%v", err)
		}
		if err := i.Reports.Add(tx, host, &r); err != nil {
			return 0, err
		}
	}
	for run, number := range tx.Runs().Numbers(host) {
		if number != known[run] {
			added++
		}
	}
	return added, nil
}

// saveStatus stores how the host was when it wrote the parcel, unless it has been seen since.
func saveStatus(tx *core.Change, host store.Host, in api.CheckIn) {
	if !in.Clock.After(host.Seen) || orders.CleanCheckIn(&in) != nil {
		return
	}
	tx.PendingHandlers().Replace(host.Name, in.PendingHandlers)
	orders.RetireAgain(tx, host.Name, in.Retired)
	host.Version = in.Version
	host.Disabled = in.Disabled
	host.Seen = in.Clock
	if host.Seen.After(tx.Now) {
		host.Seen = tx.Now
	}
	tx.Hosts().Put(host)
}
