// Package access decides who a caller is, and what it may have.
//
// A host is known by its name and key, and an operator by the digest of a token. Both
// are looked up in the store at every request, so a revocation holds at once and on
// every controller. A host may have only the releases to which it has been admitted.
package access

import (
	"bytes"
	"encoding/hex"
	"time"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/seal"
)

// Operator is a person or program that runs the fleet.
type Operator struct {
	// Name is what the activity log shows.
	Name string
	// Token is the digest of the operator's token. It is zero on the controller's own machine.
	Token seal.Digest
}

// Checker identifies callers.
type Checker struct {
	Core *core.Core
}

// Host returns the host of a name, if key, which the caller has proved to hold, still stands for it.
func (c *Checker) Host(name string, key []byte) (store.Host, error) {
	return core.Query(c.Core, func(tx *store.Tx) (store.Host, error) { return recognise(tx, name, key) })
}

// Recheck returns a host as it is stored now, unless it has been revoked or replaced
// since it was identified. A long poll calls it each time that it wakes.
func Recheck(tx *store.Tx, host store.Host) (store.Host, error) {
	return recognise(tx, host.Name, host.Key[:])
}

func recognise(tx *store.Tx, name string, key []byte) (store.Host, error) {
	host, found := tx.Hosts().Get(name)
	switch {
	case !found:
		return store.Host{}, api.Errorf(api.Unauthorized, "the controller does not know host %q; enrol it again with a new token", name)
	case host.Revoked:
		return store.Host{}, api.Errorf(api.Revoked, "host %q has been revoked; enrol it again with a new token", name)
	case !bytes.Equal(key, host.Key[:]):
		return store.Host{}, api.Errorf(api.Revoked, "another machine has been enrolled as %q, which revoked this one", name)
	}
	return host, nil
}

// Admitted returns a host's row of a release, if the host has been admitted to it. The
// refusal does not tell whether the release exists.
func Admitted(tx *store.Tx, host string, sequence uint64) (store.Assignment, error) {
	row, found := tx.Assignments().Get(host, sequence)
	if !found || !row.Admitted {
		return row, api.Errorf(api.NotFound, "host %q has not been given a release %d", host, sequence)
	}
	return row, nil
}

// Serving returns a row for a host that has been called on to serve a release.
func Serving(tx *store.Tx, host string, sequence uint64) (store.Assignment, error) {
	target, found := tx.Services().Target(host, sequence)
	if !found {
		return store.Assignment{}, api.Errorf(api.NotFound, "host %q has not been given a release %d", host, sequence)
	}
	return store.Assignment{Host: host, Sequence: sequence, Target: target}, nil
}

// IsDisabled reports whether an operator, or the host itself, has stopped it from running anything.
func IsDisabled(tx *store.Tx, host store.Host, now time.Time) bool {
	return host.Disabled.At(now) != nil || tx.Disables().Get(host.Name).At(now) != nil
}

// Operator returns the holder of a token, if its role includes the one that is needed.
func (c *Checker) Operator(token string, needed operator.Role) (Operator, error) {
	digest := TokenDigest(token)
	return core.Query(c.Core, func(tx *store.Tx) (Operator, error) {
		account, found := tx.Operators().ByToken(digest)
		if !found {
			return Operator{}, api.Errorf(api.Unauthorized, "the operator token is missing, unknown or revoked; make one with krikri-controller operator add")
		}
		if !account.Role.Includes(needed) {
			return Operator{}, api.Errorf(api.Forbidden, "operator %q has the role %s, and this needs %s", account.Name, account.Role, needed)
		}
		return Operator{Name: account.Name, Token: digest}, nil
	})
}

// TokenDigest returns the digest by which the store knows an operator token, given the
// token's whole line or its secret in hexadecimal.
func TokenDigest(text string) seal.Digest {
	token, err := api.ParseToken(text)
	if err == nil && token.Kind == api.OperatorToken {
		text = hex.EncodeToString(token.Secret[:])
	}
	return seal.Sum([]byte(text))
}
