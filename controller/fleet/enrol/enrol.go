// Package enrol decides which machines are the fleet's hosts.
//
// An administrator issues a token for a host or a pool. A machine exchanges it, with its
// public keys, for a certificate. The store keeps only a token's digest, and a use is
// spent in the transaction that adds the host. A name stands for one key at a time: only
// a token that was made to replace a host can take its name, and a member of a pool can
// never take a name that a host, a token or a release has.
package enrol

import (
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/rollout"
	"krikri/controller/fleet/sessions"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Registry adds hosts to the fleet, and shuts them out.
type Registry struct {
	Core     *core.Core
	Sessions *sessions.Sessions
	Rollouts *rollout.Driver
}

// Enrol adds the machine that sent a request from the given address. Sending the same
// request again spends no further use of the token.
func (r *Registry) Enrol(request *api.Enrolment, address string) (store.Host, error) {
	// A stranger is turned away by a read, before it can hold up the writers.
	_, err := core.Query(r.Core, func(tx *store.Tx) (store.Token, error) { return findToken(tx, request.Secret) })
	if err != nil {
		return store.Host{}, err
	}
	if _, err := request.SealKey.Wrap(seal.Key{}); err != nil {
		return store.Host{}, api.Errorf(api.Invalid, "cannot enrol: %v", err)
	}
	var host store.Host
	err = r.Core.Write(func(tx *core.Change) error {
		token, err := findToken(tx.Tx, request.Secret)
		if err != nil {
			return err
		}
		host = store.Host{Name: token.Host, Key: request.Key, SealKey: request.SealKey, Copies: request.Copies.Bounded()}
		if token.Pool {
			host.Name = request.Name
			host.Pool = token.Host
		}
		former, found := tx.Hosts().Get(host.Name)
		sameMachine := found && former.Key == host.Key && former.Pool == host.Pool
		if sameMachine && !former.Revoked {
			return nil // The answer to this very request was lost.
		}
		if err := checkEnrolment(tx, token, host.Name, former); err != nil {
			return err
		}
		token.Uses--
		tx.Tokens().Put(token)
		addHost(tx, host)
		if request.Facts != nil {
			r.Core.PutShared(tx.Tx, host.Name, store.FactsSlot, request.Facts)
		}
		tx.ActivityLog().Add(tx.Now, host.Name, "enroll", "from "+address)
		return nil
	})
	if err != nil {
		return store.Host{}, err
	}
	r.Core.Log.Info("enroll", "host", host.Name, "from", address)
	return host, nil
}

func findToken(tx *store.Tx, secret seal.Key) (store.Token, error) {
	token, found := tx.Tokens().Get(seal.Sum(secret[:]))
	if !found {
		return token, api.Errorf(api.Unauthorized, "cannot enrol: the controller does not know this token, or it was revoked; make a new one with krikri-controller token")
	}
	return token, nil
}

// checkEnrolment tells whether token may enrol name. former is zero for a new name.
func checkEnrolment(tx *core.Change, token store.Token, name string, former store.Host) error {
	again := "make a new one with krikri-controller token " + token.Host
	if token.Uses <= 0 {
		return api.Errorf(api.Unauthorized, "cannot enrol: the token has been used; %s", again)
	}
	if tx.Now.After(token.Expires) {
		return api.Errorf(api.Unauthorized, "cannot enrol: the token expired at %s; %s", token.Expires.Format(time.RFC3339), again)
	}
	if token.Pool {
		return checkMemberName(tx, token.Host, name, former)
	}
	enrolled := former.Name != "" && !former.Revoked
	if enrolled && !token.Replaces {
		return api.Errorf(api.Conflict, "cannot enrol: %q is enrolled already; %s --replace", name, again)
	}
	return nil
}

// checkMemberName tells whether a machine may join a pool under a name of its own choice.
// The name of a revoked member of the same pool is free again.
func checkMemberName(tx *core.Change, pool, name string, former store.Host) error {
	if err := release.CheckHost(name); err != nil {
		return api.Errorf(api.Invalid, "%v", err)
	}
	freedAgain := former.Revoked && former.Pool == pool
	free := former.Name == "" || freedAgain
	if !free || tx.Hosts().Reserved(name) {
		return api.Errorf(api.Conflict, "cannot join pool %q as %q: that name is taken; give another with --name", pool, name)
	}
	return nil
}

// addHost stores a host, in the place of any of its name, and gives it the releases of
// its pools. It comes in their last wave.
func addHost(tx *core.Change, host store.Host) {
	host.Enrolled = tx.Now
	if !host.Offline {
		host.Seen = tx.Now
	}
	if former, found := tx.Hosts().Get(host.Name); found {
		tx.Runs().RestartNumbers(host.Name)
		tx.Wake(host.Name)
		if former.Pool != host.Pool {
			tx.Assignments().LeavePools(host.Name)
		}
	}
	tx.Hosts().Put(host)
	tx.Counters().Advance(store.Enrolments, 1)
	for _, pool := range []string{host.Pool, release.Everyone} {
		for _, row := range tx.Assignments().Of(pool) {
			if row.Pool {
				row.Host = host.Name
				row.Pool = false
				tx.Assignments().Add(row)
			}
		}
	}
}

// Credential returns a fresh certificate for an enrolled host.
func (r *Registry) Credential(host store.Host) (api.Credential, error) {
	ring := r.Core.Keys.Ring()
	certificate, err := ring.HostCertificate(host.Name, host.Key, r.Core.Now())
	return api.Credential{Fleet: ring.Fleet, Host: host.Name, Pool: host.Pool, Certificate: certificate}, err
}

// Adopt enrols hosts whose keys the controller makes, as it does for temporary agents.
func (r *Registry) Adopt(hosts []string, url string) (identities []*api.Identity, err error) {
	err = r.Core.Write(func(tx *core.Change) error {
		for _, host := range hosts {
			identity, err := r.addWithNewKeys(tx, store.Host{Name: host})
			if err != nil {
				return err
			}
			identity.URL = url
			identities = append(identities, identity)
		}
		return nil
	})
	return identities, err
}

func (r *Registry) addWithNewKeys(tx *core.Change, host store.Host) (*api.Identity, error) {
	signer, err := r.Core.Keys.Signer(tx.Tx)
	if err != nil {
		return nil, err
	}
	identity := &api.Identity{Pin: r.Core.Keys.Ring().Pin(), Signer: signer, Seed: seal.NewKey(), SealKey: seal.NewPrivateKey()}
	host.Key = identity.PublicKey()
	host.SealKey = identity.SealKey.Public()
	addHost(tx, host)
	identity.Credential, err = r.Credential(host)
	return identity, err
}

// Revoke shuts out a host, and removes the tokens of a host or pool.
func (r *Registry) Revoke(by access.Operator, name string) (operator.Affected, error) {
	revoked := operator.Affected{Hosts: []string{}}
	err := r.Core.ActUrgently(by.Name, "revoke", func(tx *core.Change) (string, error) {
		host, enrolled := tx.Hosts().Get(name)
		hadTokens := tx.Tokens().RemoveOf(name)
		if !enrolled && !hadTokens {
			return "", api.Errorf(api.NotFound, "cannot revoke %q: no host or token has that name; see krikri-controller hosts", name)
		}
		if enrolled {
			host.Revoked = true
			tx.Hosts().Put(host)
			r.Rollouts.Revoked(tx, name)
			tx.WakeAll()
			revoked.Hosts = []string{name}
		}
		return name, nil
	})
	if err != nil {
		return operator.Affected{}, err
	}
	r.Sessions.Dismiss(name, operator.Ended, "it has been revoked")
	return revoked, nil
}
