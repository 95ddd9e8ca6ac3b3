package server

import (
	"cmp"
	"encoding/hex"
	"strconv"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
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
