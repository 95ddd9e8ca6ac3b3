package cycle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"krikri/agent/pull"
	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// enrolment is the keys that were made for one token. They are saved before the
// token is spent, so that an enrolment whose answer is lost can be repeated.
type enrolment struct {
	Token   seal.Digest     `cbor:"1,keyasint"`
	Seed    seal.Key        `cbor:"2,keyasint"`
	SealKey seal.PrivateKey `cbor:"3,keyasint"`
}

func (*enrolment) Format() wire.Format { return wire.Format{Name: "enrolment-keys", Version: 1} }

// EnrollOptions says how to enrol.
type EnrollOptions struct {
	// Name is the name to take in a pool. The default is the machine's host name.
	Name string
	// Force replaces the identity that the host has.
	Force bool
	// Patience is how long a controller that does not answer is tried.
	Patience time.Duration
}

// Enroll gives the host the identity that a token stands for.
func (a *Agent) Enroll(ctx context.Context, text string, options EnrollOptions) (*api.Credential, error) {
	token, err := api.ParseToken(text)
	if err != nil {
		return nil, err
	}
	if token.Kind != api.EnrolToken && token.Kind != api.OfflineToken {
		return nil, errors.New("cannot enrol with an operator's token; make one for this host with krikri-controller token HOST")
	}
	if err := a.claimFolder(); err != nil {
		return nil, err
	}
	lock, err := a.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	former, problem := a.identity()
	identity, keys := a.newIdentity(token, options.Force)
	again := former != nil && former.Seed == identity.Seed
	if !errors.Is(problem, ErrNotEnrolled) && !again && !options.Force && a.standingOrders().Revoked == "" {
		if problem != nil {
			return nil, problem
		}
		return nil, fmt.Errorf("cannot enrol: this host is enrolled as %q; to replace that identity add --force", former.Credential.Host)
	}
	if token.Kind == api.EnrolToken {
		if err := save(a.path("enrolment"), keys, true); err != nil {
			return nil, err
		}
		if identity.Credential, err = a.requestCredential(ctx, token, identity, options); err != nil {
			return nil, err
		}
	}
	if options.Name != "" && options.Name != identity.Credential.Host {
		a.warn(fmt.Errorf("the token is for host %q, and only a pool's token takes --name", identity.Credential.Host))
	}
	if again {
		return &former.Credential, nil
	}
	if err := a.forget(former, identity); err != nil {
		return nil, err
	}
	return &identity.Credential, save(a.path("identity"), identity, true)
}

// claimFolder makes the state folder. The agent removes things from its subfolders,
// so it refuses a folder in which something else has one of their names.
func (a *Agent) claimFolder() error {
	if err := os.MkdirAll(a.Dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the state folder: %w; run as root, or name another with --state-dir", err)
	}
	exists := func(name string) bool {
		_, err := os.Lstat(a.path(name))
		return err == nil
	}
	if exists("identity") || exists("enrolment") {
		return nil
	}
	for _, name := range []string{"assignments", "blobs", "inbox", "live", "orders", "spares", "spool"} {
		if exists(name) {
			return fmt.Errorf("cannot keep state in %q: it holds a %q that is not an enrolled agent's; name an empty folder with --state-dir", a.Dir, name)
		}
	}
	return nil
}

// newIdentity returns the identity for a token. It has no credential yet, unless the token is an offline one.
func (a *Agent) newIdentity(token *api.Token, force bool) (*api.Identity, *enrolment) {
	if token.Kind == api.OfflineToken {
		return token.Identity, nil
	}
	keys := &enrolment{}
	digest := seal.Sum(token.Secret[:])
	found, _ := load(a.path("enrolment"), keys)
	// Keys that were revoked, or that a cloned image brought along, are not used again.
	if former, _ := a.identity(); former != nil && former.Seed == keys.Seed && (force || a.standingOrders().Revoked != "") {
		found = false
	}
	if !found || keys.Token != digest {
		keys = &enrolment{Token: digest, Seed: seal.NewKey(), SealKey: seal.NewPrivateKey()}
	}
	return &api.Identity{URL: token.URL, Pin: token.Pin, Signer: token.Signer, Seed: keys.Seed, SealKey: keys.SealKey}, keys
}

func (a *Agent) requestCredential(ctx context.Context, token *api.Token, identity *api.Identity, options EnrollOptions) (credential api.Credential, err error) {
	request := &api.Enrolment{Secret: token.Secret, Name: options.Name, Key: identity.PublicKey(), SealKey: identity.SealKey.Public(), Copies: a.copies()}
	if request.Name == "" {
		request.Name, _ = os.Hostname()
	}
	if a.Facts != nil {
		// The facts of a first run take the place of those that are missing here.
		if request.Facts, err = a.Facts(ctx); err != nil || len(request.Facts) > maxFacts {
			a.warn(err)
			request.Facts = nil
		}
	}
	client := pull.New(*identity, func(api.Identity) {})
	defer client.Close()
	var last error
	_ = api.Retry(ctx, options.Patience, func() error {
		credential, last = client.Enroll(ctx, request)
		if errors.Is(last, api.ErrStranger) {
			return nil
		}
		return last
	})
	if last == nil && request.Facts != nil {
		a.noteFacts()
	}
	if api.Transient(last) {
		return credential, fmt.Errorf("%w; check that krikri-controller serve runs, and that its --url is right from here. The token can be tried again", last)
	}
	return credential, last
}

// forget removes what was sealed under a former identity. If the host now has another
// name or fleet, it also removes the ledgers, blobs and reports.
func (a *Agent) forget(former, next *api.Identity) (err error) {
	outdated := []string{a.path("orders"), a.path("live"), a.path("inbox")}
	if former == nil || former.Credential.Fleet != next.Credential.Fleet || former.Credential.Host != next.Credential.Host {
		outdated = append(outdated, a.path("assignments"), a.path("spares"), a.path("blobs"), a.path("spool"))
	}
	for _, slot := range a.slotNames() {
		outdated = append(outdated, a.path("assignments", string(slot), "current"))
	}
	for _, path := range outdated {
		err = errors.Join(err, durable.RemoveAll(path))
	}
	return err
}
