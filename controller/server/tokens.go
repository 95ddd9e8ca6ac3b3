package server

import (
	"cmp"
	"fmt"
	"time"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// What a token allows unless its maker says otherwise.
const (
	hostTokenTTL  = 24 * time.Hour
	poolTokenTTL  = 30 * 24 * time.Hour
	poolTokenUses = 1000
)

const noURL = "cannot make a token: the controller's URL is not known; start krikri-controller serve first"

func (s *Server) issueToken(c *call) error {
	var request operator.TokenRequest
	if err := c.readJSON(&request); err != nil {
		return err
	}
	if err := release.CheckHost(request.Host); err != nil {
		return api.Errorf(api.Invalid, "%v", err)
	}
	var issued operator.IssuedToken
	err := s.act(c, "token", func(tx *change) (subject string, err error) {
		request.Pool = request.Pool || tx.IsPool(request.Host)
		if err := checkTokenRequest(tx, request); err != nil {
			return "", err
		}
		var token *api.Token
		if request.Offline {
			token = &api.Token{Kind: api.OfflineToken}
			token.Identity, err = s.newIdentity(tx, request.Host, true)
			subject = request.Host + ", offline"
		} else {
			token, err = s.newToken(tx, request, &issued)
			subject = fmt.Sprintf("%s, uses: %d", request.Host, issued.Uses)
		}
		if err == nil {
			issued.Token, err = token.Text()
		}
		return subject, err
	})
	if err != nil {
		return err
	}
	return c.sendJSON(issued)
}

func checkTokenRequest(tx *change, request operator.TokenRequest) error {
	host, enrolled := tx.Host(request.Host)
	switch enrolled = enrolled && !host.Revoked; {
	case request.Uses < 0 || request.TTL < 0 || request.TTL > 100*365*24*3600:
		return api.Errorf(api.Invalid, "cannot make a token: its uses and its life must be positive, the latter under 100 years")
	case request.Pool && (request.Offline || request.Replace):
		return api.Errorf(api.Invalid, "cannot make that token for %q: a pool's token is never offline, and replaces no host", request.Host)
	case request.Pool && enrolled:
		return api.Errorf(api.Conflict, "cannot make a token for pool %q: a host of that name is enrolled", request.Host)
	case !request.Pool && request.Uses > 1:
		return api.Errorf(api.Invalid, "cannot make a token for host %q that is used more than once; for many machines add --pool", request.Host)
	case request.Offline && (request.TTL != 0 || request.URL != ""):
		return api.Errorf(api.Invalid, "cannot give an offline token a life or a URL: it is the host's identity until it is revoked")
	case enrolled && !request.Replace:
		return api.Errorf(api.Conflict, "cannot make a token for %q: it is enrolled; to rebuild it under the same name add --replace", request.Host)
	}
	return nil
}

func (s *Server) newToken(tx *change, request operator.TokenRequest, issued *operator.IssuedToken) (*api.Token, error) {
	url := cmp.Or(request.URL, tx.Setting(store.URL))
	if url == "" {
		return nil, api.Errorf(api.NotFound, noURL+", or give --via")
	}
	url, err := api.CleanURL(url)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%v", err)
	}
	signer, err := s.signer(tx.Tx)
	if err != nil {
		return nil, err
	}
	ttl, uses := hostTokenTTL, 1
	if request.Pool {
		ttl, uses = poolTokenTTL, cmp.Or(request.Uses, poolTokenUses)
	}
	issued.Pool, issued.Uses = request.Pool, uses
	issued.Expires = tx.now.Add(cmp.Or(time.Duration(request.TTL*float64(time.Second)), ttl)).UTC()
	secret := seal.NewKey()
	tx.PutToken(store.Token{
		Digest: seal.Sum(secret[:]), Host: request.Host, Pool: request.Pool, Replaces: request.Replace, Uses: uses, Expires: issued.Expires,
	})
	return &api.Token{Kind: api.EnrolToken, URL: url, Pin: s.ring.Load().Pin(), Signer: signer, Secret: secret}, nil
}
