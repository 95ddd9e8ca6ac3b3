package store

import (
	"time"

	"krikri/protocol/api"
	"krikri/protocol/seal"
)

// Host is a machine that has enrolled.
type Host struct {
	Name, Pool       string
	Key              api.HostKey
	SealKey          seal.PublicKey
	Offline, Revoked bool
	Enrolled, Seen   time.Time
	Version          string
	Skew             int64 // seconds by which its clock is ahead
	// A boot id that comes back after another shows one key on two machines.
	BootID, FormerBootID string
	Cloned               bool
	Disabled             *api.Disabled // on the host itself
	Copies               *api.Copies   // nil unless it has told
}

const selectHosts = `SELECT name, pool, host_key, seal_key, offline, revoked, enrolled_at, seen_at, version, skew,
	boot_id, former_boot_id, cloned, disabled, copies FROM hosts `

func hostFields(h *Host) []any {
	return args{
		&h.Name, &h.Pool, asArray(h.Key[:]), asArray(h.SealKey[:]), &h.Offline, &h.Revoked, asTime(&h.Enrolled),
		asTime(&h.Seen), &h.Version, &h.Skew, &h.BootID, &h.FormerBootID, &h.Cloned, asJSON(&h.Disabled), asJSON(&h.Copies),
	}
}

// Get returns one host.
func (s Hosts) Get(name string) (h Host, found bool) {
	found = s.tx.row(selectHosts+`WHERE name = $1`, args{name}, hostFields(&h)...)
	return h, found
}

// All returns every host, in no order, and without its keys, boot ids and copies.
func (s Hosts) All() []Host {
	return list(s.tx, `SELECT name, pool, offline, revoked, enrolled_at, seen_at, version, skew, cloned, NULLIF(disabled, 'null') FROM hosts`, nil, func(h *Host) []any {
		return args{&h.Name, &h.Pool, &h.Offline, &h.Revoked, asTime(&h.Enrolled), asTime(&h.Seen), &h.Version, &h.Skew, &h.Cloned, asJSON(&h.Disabled)}
	})
}

// Put adds or replaces a host.
func (s Hosts) Put(h Host) {
	s.tx.exec(`INSERT INTO hosts VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) ON CONFLICT (name) DO UPDATE SET
		pool = $2, host_key = $3, seal_key = $4, offline = $5, revoked = $6, enrolled_at = $7, seen_at = $8, version = $9, skew = $10,
		boot_id = $11, former_boot_id = $12, cloned = $13, disabled = $14, copies = $15`,
		h.Name, h.Pool, h.Key[:], h.SealKey[:], h.Offline, h.Revoked, micros(h.Enrolled), micros(h.Seen),
		h.Version, h.Skew, h.BootID, h.FormerBootID, h.Cloned, s.tx.toJSON(h.Disabled), s.tx.toJSON(h.Copies))
}

// MarkSeen notes when hosts last called. Those of one second share a statement, and its latest time.
func (s Hosts) MarkSeen(calls map[string]time.Time) {
	hosts := map[int64]args{}
	latest := map[int64]int64{}
	for host, at := range calls {
		second := at.Unix()
		hosts[second] = append(hosts[second], host)
		latest[second] = max(latest[second], micros(at))
	}
	for second, rest := range hosts {
		for _, n := range []int{32, 4, 1} {
			for ; len(rest) >= n; rest = rest[n:] {
				s.tx.exec(`UPDATE hosts SET seen_at = $1 WHERE seen_at < $1 AND name IN (`+placeholders(2, n)+`)`, append(args{latest[second]}, rest[:n]...)...)
			}
		}
	}
}

// Get returns an operator's decision that a host is to run nothing, or nil.
// It may have expired.
func (s Disables) Get(host string) (disabled *api.Disabled) {
	s.tx.row(`SELECT disabled FROM disables WHERE host = $1`, args{host}, asJSON(&disabled))
	return disabled
}

// All returns what Get would for each host that is disabled.
func (s Disables) All() map[string]*api.Disabled {
	all := map[string]*api.Disabled{}
	var host string
	var disabled *api.Disabled
	s.tx.rows(`SELECT host, disabled FROM disables`, nil, args{&host, asJSON(&disabled)}, func() {
		all[host] = disabled
		disabled = nil
	})
	return all
}

// Set disables a host, or with nil enables it.
func (s Disables) Set(host string, disabled *api.Disabled) {
	s.tx.exec(`DELETE FROM disables WHERE host = $1`, host)
	if disabled != nil {
		s.tx.exec(`INSERT INTO disables VALUES ($1, $2)`, host, s.tx.toJSON(disabled))
	}
}

// Reserved reports whether a token or a release has been made out to this name.
func (s Hosts) Reserved(name string) (spoken bool) {
	s.tx.row(`SELECT EXISTS (SELECT 1 FROM tokens WHERE host = $1)
		OR EXISTS (SELECT 1 FROM assignments WHERE host = $1 AND target = $1 AND slot <> '+live')`, args{name}, &spoken)
	return spoken
}

// IsPool reports whether a release that is in force has a pool of this name.
func (s Assignments) IsPool(name string) (pool bool) {
	s.tx.row(`SELECT EXISTS (SELECT 1 FROM assignments WHERE host = $1 AND pool AND NOT retired)`, args{name}, &pool)
	return pool
}
