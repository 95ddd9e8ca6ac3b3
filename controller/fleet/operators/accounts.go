// Package operators keeps the accounts of those who run the fleet, and their logins to
// the web page.
//
// An account has a name, a role and one token. A login is a browser's, and is had in
// exchange for that token or for a ticket, which works once. The store keeps only the
// digests of these secrets. A login or ticket ends with the token on which it rests.
package operators

import (
	"encoding/hex"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/sessions"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Accounts adds, lists and revokes operators.
type Accounts struct {
	Core     *core.Core
	Sessions *sessions.Sessions
}

// List returns every operator.
func (a *Accounts) List() (operator.Accounts, error) {
	return core.Query(a.Core, func(tx *store.Tx) (operator.Accounts, error) {
		return operator.Accounts{Operators: tx.Operators().All()}, nil
	})
}

// Add makes an account, and returns its token.
func (a *Accounts) Add(by access.Operator, account operator.Account) (issued operator.IssuedToken, err error) {
	if account.Role != operator.Read && account.Role != operator.Publish && account.Role != operator.Admin {
		return issued, api.Errorf(api.Invalid, "cannot give the role %.40q: the roles are read, publish and admin", account.Role)
	}
	if release.CheckHost(account.Name) != nil {
		return issued, api.Errorf(api.Invalid, "cannot name an operator %.260q: use up to 253 bytes, with no space, comma, * or /", account.Name)
	}
	token := api.Token{Kind: api.OperatorToken, Pin: a.Core.Keys.Ring().Pin(), Secret: seal.NewKey()}
	digest := access.TokenDigest(hex.EncodeToString(token.Secret[:]))
	err = a.Core.Act(by.Name, "add operator", func(tx *core.Change) (string, error) {
		token.URL = tx.Settings().Get(store.URL)
		if token.URL == "" {
			return "", api.Errorf(api.NotFound, "cannot make a token: the controller's URL is not known; start krikri-controller serve first")
		}
		account.Created = tx.Now
		if added := tx.Operators().Add(account, digest); !added {
			return "", api.Errorf(api.Conflict, "cannot add operator %q: there is one; revoke it first, or choose another name", account.Name)
		}
		return account.Name + ", role: " + string(account.Role), nil
	})
	if err != nil {
		return issued, err
	}
	issued.Token, err = token.Text()
	return issued, err
}

// Revoke removes an account, and ends its live sessions.
func (a *Accounts) Revoke(by access.Operator, name string) error {
	err := a.Core.ActUrgently(by.Name, "revoke operator", func(tx *core.Change) (string, error) {
		if removed := tx.Operators().Remove(name); !removed {
			return "", api.Errorf(api.NotFound, "cannot find operator %q; see krikri-controller operator list", name)
		}
		return name, nil
	})
	if err != nil {
		return err
	}
	a.Sessions.EndAllOf(name)
	return nil
}
