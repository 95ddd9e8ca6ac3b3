package operators

import (
	"crypto/rand"
	"errors"
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/seal"
)

// LoginLife is how long a login lasts.
const LoginLife = 12 * time.Hour

const ticketLife = 10 * time.Minute

// ErrNoLogin means that a secret is unknown, expired or revoked, or not of the kind that is needed.
var ErrNoLogin = errors.New("no such login")

// Logins lets browsers in to the web page.
type Logins struct {
	Core *core.Core
}

// IssueLink returns a link that logs its maker in. The ticket is in the link's fragment,
// which reaches no log, and which the page's script sends.
func (l *Logins) IssueLink(by access.Operator) (link operator.Link, err error) {
	err = l.Core.Write(func(tx *core.Change) error {
		base := tx.Settings().Get(store.URL)
		if base == "" {
			return api.Errorf(api.NotFound, "cannot make a link before the controller has served: start krikri-controller serve")
		}
		ticket := addLogin(tx, store.Login{Operator: by.Name, Token: by.Token, Ticket: true}, ticketLife)
		link.URL = api.SplitURL(base)[0] + "/login#" + ticket
		link.Expires = tx.Now.Add(ticketLife).UTC()
		return nil
	})
	return link, err
}

// addLogin stores a login or a ticket, and returns its secret.
func addLogin(tx *core.Change, login store.Login, life time.Duration) string {
	secret := rand.Text()
	login.Digest = seal.Sum([]byte(secret))
	login.Expires = tx.Now.Add(life)
	tx.Logins().Add(login, tx.Now)
	return secret
}

// LogIn exchanges a ticket or an operator token, sent from the given address, for the
// secret of a login. For any other text it returns ErrNoLogin.
func (l *Logins) LogIn(text, address string) (secret string, err error) {
	// A stranger's guess costs only a read.
	_, err = core.Query(l.Core, func(tx *store.Tx) (store.Login, error) { return findProof(tx, text, l.Core.Now()) })
	if err != nil {
		return "", err
	}
	err = l.Core.Write(func(tx *core.Change) error {
		proof, err := findProof(tx.Tx, text, tx.Now)
		if err != nil {
			return err
		}
		if proof.Ticket {
			tx.Logins().Remove(proof.Digest)
		}
		secret = addLogin(tx, store.Login{Operator: proof.Operator, Token: proof.Token}, LoginLife)
		tx.ActivityLog().Add(tx.Now, proof.Operator, "log in", "from "+address)
		return nil
	})
	return secret, err
}

// findProof returns the ticket that text is, or for an operator token a login that rests on it.
func findProof(tx *store.Tx, text string, now time.Time) (store.Login, error) {
	if login, found := tx.Logins().Get(seal.Sum([]byte(text)), now); found {
		if !login.Ticket {
			return store.Login{}, ErrNoLogin
		}
		return login, nil
	}
	digest := access.TokenDigest(text)
	account, found := tx.Operators().ByToken(digest)
	if !found {
		return store.Login{}, ErrNoLogin
	}
	return store.Login{Operator: account.Name, Token: digest}, nil
}

// Find returns the login that has this secret, or ErrNoLogin. A ticket is no login.
func (l *Logins) Find(secret string) (store.Login, error) {
	return core.Query(l.Core, func(tx *store.Tx) (store.Login, error) {
		login, found := tx.Logins().Get(seal.Sum([]byte(secret)), l.Core.Now())
		if !found || login.Ticket {
			return store.Login{}, ErrNoLogin
		}
		return login, nil
	})
}

// LogOut ends one login.
func (l *Logins) LogOut(login store.Login) error {
	return l.Core.Write(func(tx *core.Change) error {
		tx.Logins().Remove(login.Digest)
		return nil
	})
}

// LogOutEveryone ends every login and ticket.
func (l *Logins) LogOutEveryone(by access.Operator) error {
	return l.Core.Act(by.Name, "log out", func(tx *core.Change) (string, error) {
		tx.Logins().RemoveAll()
		return "everyone", nil
	})
}
