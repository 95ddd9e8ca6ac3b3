package enrol

import (
	"cmp"
	"fmt"
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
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

const maxTTLSeconds = 100 * 365 * 24 * 3600

// IssueToken makes an enrolment token. An offline token is the host's whole identity,
// so that host is enrolled at once.
func (r *Registry) IssueToken(by access.Operator, request operator.TokenRequest) (issued operator.IssuedToken, err error) {
	if err := release.CheckHost(request.Host); err != nil {
		return issued, api.Errorf(api.Invalid, "%v", err)
	}
	err = r.Core.Act(by.Name, "token", func(tx *core.Change) (subject string, err error) {
		request.Pool = request.Pool || tx.Assignments().IsPool(request.Host)
		if err := checkTokenRequest(tx, request); err != nil {
			return "", err
		}
		if request.Offline {
			issued, err = r.offlineToken(tx, request.Host)
			return request.Host + ", offline", err
		}
		issued, err = r.onlineToken(tx, request)
		return fmt.Sprintf("%s, uses: %d", request.Host, issued.Uses), err
	})
	return issued, err
}

func checkTokenRequest(tx *core.Change, request operator.TokenRequest) error {
	host, found := tx.Hosts().Get(request.Host)
	enrolled := found && !host.Revoked
	switch {
	case request.Uses < 0 || request.TTL < 0 || request.TTL > maxTTLSeconds:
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

func (r *Registry) offlineToken(tx *core.Change, host string) (issued operator.IssuedToken, err error) {
	identity, err := r.addWithNewKeys(tx, store.Host{Name: host, Offline: true})
	if err != nil {
		return issued, err
	}
	token := api.Token{Kind: api.OfflineToken, Identity: identity}
	issued.Token, err = token.Text()
	return issued, err
}

func (r *Registry) onlineToken(tx *core.Change, request operator.TokenRequest) (issued operator.IssuedToken, err error) {
	url := cmp.Or(request.URL, tx.Settings().Get(store.URL))
	if url == "" {
		return issued, api.Errorf(api.NotFound, "cannot make a token: the controller's URL is not known; start krikri-controller serve first, or give --via")
	}
	url, err = api.CleanURL(url)
	if err != nil {
		return issued, api.Errorf(api.Invalid, "%v", err)
	}
	signer, err := r.Core.Keys.Signer(tx.Tx)
	if err != nil {
		return issued, err
	}
	issued = operator.IssuedToken{Pool: request.Pool, Uses: 1}
	defaultTTL := hostTokenTTL
	if request.Pool {
		issued.Uses = cmp.Or(request.Uses, poolTokenUses)
		defaultTTL = poolTokenTTL
	}
	ttl := cmp.Or(time.Duration(request.TTL*float64(time.Second)), defaultTTL)
	issued.Expires = tx.Now.Add(ttl).UTC()
	token := api.Token{Kind: api.EnrolToken, URL: url, Pin: r.Core.Keys.Ring().Pin(), Signer: signer, Secret: seal.NewKey()}
	tx.Tokens().Put(store.Token{
		Digest: seal.Sum(token.Secret[:]), Host: request.Host, Pool: request.Pool, Replaces: request.Replace,
		Uses: issued.Uses, Expires: issued.Expires,
	})
	issued.Token, err = token.Text()
	return issued, err
}
