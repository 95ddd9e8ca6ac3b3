package server

import (
	"time"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Adopt enrols hosts whose keys the controller makes, for temporary agents.
func (s *Server) Adopt(hosts []string, url string) (identities []*api.Identity, err error) {
	err = s.write(func(tx *change) error {
		for _, host := range hosts {
			identity, err := s.newIdentity(tx, host, false)
			if err != nil {
				return err
			}
			identity.URL, identities = url, append(identities, identity)
		}
		return nil
	})
	return identities, err
}

func (s *Server) newIdentity(tx *change, name string, offline bool) (*api.Identity, error) {
	signer, err := s.signer(tx.Tx)
	if err != nil {
		return nil, err
	}
	identity := &api.Identity{Pin: s.ring.Load().Pin(), Signer: signer, Seed: seal.NewKey(), SealKey: seal.NewPrivateKey()}
	host := store.Host{Name: name, Key: identity.PublicKey(), SealKey: identity.SealKey.Public(), Offline: offline}
	join(tx, host)
	identity.Credential, err = s.credential(host)
	return identity, err
}

func (s *Server) credential(host store.Host) (api.Credential, error) {
	ring := s.ring.Load()
	certificate, err := ring.HostCertificate(host.Name, host.Key, s.now())
	return api.Credential{Fleet: ring.Fleet, Host: host.Name, Pool: host.Pool, Certificate: certificate}, err
}

// join adds a host, in the place of any of its name, and gives it the releases of
// its pools. It comes in their last wave.
func join(tx *change, host store.Host) {
	if host.Enrolled = tx.now; !host.Offline {
		host.Seen = tx.now
	}
	if former, found := tx.Host(host.Name); found {
		tx.RestartNumbers(host.Name)
		tx.hosts = append(tx.hosts, host.Name)
		if former.Pool != host.Pool {
			tx.LeavePools(host.Name)
		}
	}
	tx.PutHost(host)
	tx.Advance(store.Enrolments, 1)
	for _, pool := range []string{host.Pool, release.Everyone} {
		for _, row := range tx.AssignmentsOf(pool) {
			if row.Pool {
				row.Host, row.Pool = host.Name, false
				tx.Assign(row)
			}
		}
	}
}

func (s *Server) enroll(c *call) error {
	var request api.Enrolment
	if err := c.readDocument(&request); err != nil {
		return err
	}
	// A stranger is turned away before it can hold up the writers.
	if err := s.store.Read(func(tx *store.Tx) error { _, err := findToken(tx, request); return err }); err != nil {
		return err
	}
	if _, err := request.SealKey.Wrap(seal.Key{}); err != nil {
		return api.Errorf(api.Invalid, "cannot enrol: %v", err)
	}
	var host store.Host
	err := s.write(func(tx *change) error {
		token, err := findToken(tx.Tx, request)
		if err != nil {
			return err
		}
		host = store.Host{Name: token.Host, Key: request.Key, SealKey: request.SealKey}
		if token.Pool {
			host.Name, host.Pool = request.Name, token.Host
		}
		former, found := tx.Host(host.Name)
		if found && !former.Revoked && former.Key == host.Key && former.Pool == host.Pool {
			return nil // the answer to this very request was lost
		}
		if err := checkEnrolment(tx, token, host.Name, former); err != nil {
			return err
		}
		token.Uses--
		tx.PutToken(token)
		join(tx, host)
		if request.Facts != nil {
			s.putFacts(tx.Tx, host.Name, request.Facts)
		}
		tx.Record(tx.now, host.Name, "enroll", "from "+c.RemoteAddr)
		return nil
	})
	if err != nil {
		return err
	}
	s.log.Info("enroll", "host", host.Name, "from", c.RemoteAddr)
	c.host = host
	return s.renew(c)
}

func findToken(tx *store.Tx, request api.Enrolment) (store.Token, error) {
	token, found := tx.Token(seal.Sum(request.Secret[:]))
	if !found {
		return token, api.Errorf(api.Unauthorized, "cannot enrol: the controller does not know this token, or it was revoked; make a new one with krikri-controller token")
	}
	return token, nil
}

// checkEnrolment tells whether token may enrol name. former is zero for a new name.
func checkEnrolment(tx *change, token store.Token, name string, former store.Host) error {
	again := "make a new one with krikri-controller token " + token.Host
	switch {
	case token.Uses <= 0:
		return api.Errorf(api.Unauthorized, "cannot enrol: the token has been used; %s", again)
	case tx.now.After(token.Expires):
		return api.Errorf(api.Unauthorized, "cannot enrol: the token expired at %s; %s", token.Expires.Format(time.RFC3339), again)
	case !token.Pool && former.Name != "" && !former.Revoked && !token.Replaces:
		return api.Errorf(api.Conflict, "cannot enrol: %q is enrolled already; %s --replace", name, again)
	case !token.Pool:
		return nil
	case release.CheckHost(name) != nil:
		return api.Errorf(api.Invalid, "%v", release.CheckHost(name))
	case former.Name != "" && (!former.Revoked || former.Pool != token.Host) || tx.Spoken(name):
		return api.Errorf(api.Conflict, "cannot join pool %q as %q: that name is taken; give another with --name", token.Host, name)
	}
	return nil
}

func (s *Server) renew(c *call) error {
	credential, err := s.credential(c.host)
	if err != nil {
		return err
	}
	return c.sendDocument(&credential)
}

func (s *Server) revoke(c *call) error {
	name, revoked := c.PathValue("host"), []string{}
	err := s.act(c, "revoke", func(tx *change) (string, error) {
		host, enrolled := tx.Host(name)
		if hadTokens := tx.RemoveTokens(name); !enrolled && !hadTokens {
			return "", api.Errorf(api.NotFound, "cannot revoke %q: no host or token has that name; see krikri-controller hosts", name)
		}
		if enrolled {
			host.Revoked, revoked = true, append(revoked, name)
			tx.PutHost(host)
			tx.announce()
		}
		return name, nil
	})
	if err != nil {
		return err
	}
	s.dismiss(name, 0, operator.Ended, "it has been revoked")
	return c.sendJSON(operator.Affected{Hosts: revoked})
}
