package server

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"strconv"

	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

func (s *Server) listAccounts(c *call) error {
	return view(s, c, func(tx *store.Tx) (operator.Accounts, error) { return operator.Accounts{Operators: tx.Accounts()}, nil })
}

func (s *Server) addAccount(c *call) error {
	var account operator.Account
	if err := c.readJSON(&account); err != nil {
		return err
	}
	if account.Role != operator.Read && account.Role != operator.Publish && account.Role != operator.Admin {
		return api.Errorf(api.Invalid, "cannot give the role %.40q: the roles are read, publish and admin", account.Role)
	}
	if release.CheckHost(account.Name) != nil {
		return api.Errorf(api.Invalid, "cannot name an operator %.260q: use up to 253 bytes, with no space, comma, * or /", account.Name)
	}
	token := api.Token{Kind: api.OperatorToken, Pin: s.ring.Load().Pin(), Secret: seal.NewKey()}
	err := s.act(c, "add operator", func(tx *change) (string, error) {
		if token.URL = tx.Setting(store.URL); token.URL == "" {
			return "", api.Errorf(api.NotFound, noURL)
		}
		if account.Created = tx.now; !tx.AddAccount(account, seal.Sum([]byte(hex.EncodeToString(token.Secret[:])))) {
			return "", api.Errorf(api.Conflict, "cannot add operator %q: there is one; revoke it first, or choose another name", account.Name)
		}
		return account.Name + ", role: " + string(account.Role), nil
	})
	if err != nil {
		return err
	}
	text, err := token.Text()
	if err != nil {
		return err
	}
	return c.sendJSON(operator.IssuedToken{Token: text})
}

func (s *Server) removeAccount(c *call) error {
	name := c.PathValue("name")
	err := s.act(c, "revoke operator", func(tx *change) (string, error) {
		if !tx.RemoveAccount(name) {
			return "", api.Errorf(api.NotFound, "cannot find operator %q; see krikri-controller operator list", name)
		}
		return name, nil
	})
	if err != nil {
		return err
	}
	s.endSessionsOf(name)
	s.others.tell(func(n *news) { n.Revoked = append(n.Revoked, name) })
	return nil
}

func (s *Server) auditLog(c *call) error {
	limit, err := strconv.Atoi(cmp.Or(c.URL.Query().Get("limit"), "100"))
	if err != nil || limit < 1 || limit > 1_000_000 {
		return api.Errorf(api.Invalid, "cannot list that many entries: ask for 1 to 1000000")
	}
	return view(s, c, func(tx *store.Tx) (operator.AuditLog, error) {
		return operator.AuditLog{Entries: tx.AuditLog(limit)}, nil
	})
}

// standingManifests returns the manifests that hosts may yet be given.
func standingManifests(tx *store.Tx) (manifests []store.Manifest) {
	for _, r := range tx.Releases() {
		if r.Mode != release.Live {
			manifests = append(manifests, tx.Manifests(r.Sequence)...)
		}
	}
	return manifests
}

func (s *Server) manifests(c *call) error {
	var rotation operator.Rotation
	err := s.store.Read(func(tx *store.Tx) error {
		for _, m := range standingManifests(tx) {
			rotation.Manifests = append(rotation.Manifests, m.Signed)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.sendDocument(&rotation)
}

func (s *Server) rotateSigningKey(c *call) error {
	var rotation operator.Rotation
	if err := c.readDocument(&rotation); err != nil {
		return err
	}
	return s.act(c, "rotate signing key", func(tx *change) (string, error) {
		current, err := s.signer(tx.Tx)
		if err != nil {
			return "", err
		}
		var link release.Succession
		if err := current.Verify(rotation.Succession, &link); err != nil || link.From != current || link.Fleet != s.ring.Load().Fleet {
			return "", api.Errorf(api.Invalid, "cannot take the new signing key: the current one does not vouch for it")
		}
		for _, earlier := range append(tx.Successions(), rotation.Succession) {
			if link.To.Verify(earlier, &release.Succession{}) == nil {
				return "", api.Errorf(api.Invalid, "cannot take the new signing key: this fleet has used it before")
			}
		}
		stored := standingManifests(tx.Tx)
		stale := api.Errorf(api.Conflict, "cannot rotate the signing key: the releases changed meanwhile; try again")
		if len(stored) != len(rotation.Manifests) {
			return "", stale
		}
		for i, m := range stored {
			signed := rotation.Manifests[i]
			if !bytes.Equal(signed.Document, m.Signed.Document) || !ed25519.Verify(link.To[:], signed.Document, signed.Signature) {
				return "", stale
			}
			m.Signed = signed
			tx.Resign(m)
		}
		tx.AddSuccession(rotation.Succession)
		tx.announce()
		return "to " + hex.EncodeToString(link.To[:]), nil
	})
}
