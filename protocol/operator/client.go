package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"

	"krikri/protocol/api"
	"krikri/protocol/wire"
)

// Prefix begins every operator route.
const Prefix = "/v1/operator"

// Client calls the operator API, whatever carries it.
type Client struct {
	API api.Client
}

// call sends in as JSON, unless it is nil, and returns the JSON answer.
func call[T any](ctx context.Context, c *Client, method, route string, in any) (*T, error) {
	var body []byte
	var err error
	switch in := in.(type) {
	case nil:
	case wire.Document:
		body, err = wire.Encode(in)
	default:
		body, err = json.Marshal(in)
	}
	if err != nil {
		return nil, err
	}
	data, err := c.API.Bytes(ctx, method, Prefix+route, body, MaxPublication)
	if err != nil {
		return nil, err
	}
	var out T
	// The standard decoder would be the largest cost of a large fleet's recap.
	if err := jsonv2.Unmarshal(data, &out); err != nil {
		return nil, fmt.Errorf("cannot read the controller's answer to %s: %w", route, err)
	}
	return &out, nil
}

func (c *Client) exchange(ctx context.Context, method, route string, in, out wire.Document) error {
	_, err := c.API.Call(ctx, method, Prefix+route, in, out, MaxPublication)
	return err
}

func segment(name string) string { return "/" + url.PathEscape(name) }

// Fleet describes the controller.
func (c *Client) Fleet(ctx context.Context) (*Fleet, error) {
	return call[Fleet](ctx, c, http.MethodGet, "/fleet", nil)
}

// Hosts lists the hosts that a query selects.
func (c *Client) Hosts(ctx context.Context, query HostQuery) (*Hosts, error) {
	return call[Hosts](ctx, c, http.MethodGet, "/hosts?"+query.Values().Encode(), nil)
}

// History lists a host's stored runs.
func (c *Client) History(ctx context.Context, host string) (*History, error) {
	return call[History](ctx, c, http.MethodGet, "/hosts"+segment(host)+"/runs", nil)
}

// Contents lists what a host receives.
func (c *Client) Contents(ctx context.Context, host string) (*Contents, error) {
	return call[Contents](ctx, c, http.MethodGet, "/hosts"+segment(host)+"/contents", nil)
}

// Holders lists the hosts that hold a secret whose name or path fits a glob.
func (c *Client) Holders(ctx context.Context, name string) (*Holders, error) {
	return call[Holders](ctx, c, http.MethodGet, "/holders?"+url.Values{"secret": {name}}.Encode(), nil)
}

// RunBody returns the body of a stored run.
func (c *Client) RunBody(ctx context.Context, host, run string) ([]byte, error) {
	return c.API.Bytes(ctx, http.MethodGet, Prefix+"/hosts"+segment(host)+"/runs"+segment(run)+"/events", nil, api.MaxExchange)
}

// Facts returns the document in which a host last sent its facts. It is empty if the host has sent none.
func (c *Client) Facts(ctx context.Context, host string) ([]byte, error) {
	return c.API.Bytes(ctx, http.MethodGet, Prefix+"/hosts"+segment(host)+"/facts", nil, api.MaxExchange)
}

// Recap returns the recap of the hosts that match a pattern: of one release, named
// as for Halt, or with "" of whatever each is assigned.
func (c *Client) Recap(ctx context.Context, pattern, which string) (*Recap, error) {
	query := url.Values{"pattern": {pattern}, "release": {which}}
	return call[Recap](ctx, c, http.MethodGet, "/recap?"+query.Encode(), nil)
}

// Releases lists the releases that are kept.
func (c *Client) Releases(ctx context.Context) (*Releases, error) {
	return call[Releases](ctx, c, http.MethodGet, "/releases", nil)
}

// Token makes an enrolment token.
func (c *Client) Token(ctx context.Context, request TokenRequest) (*IssuedToken, error) {
	return call[IssuedToken](ctx, c, http.MethodPost, "/tokens", request)
}

// Revoke shuts out a host, or the unused tokens of a host or pool.
func (c *Client) Revoke(ctx context.Context, host string) (*Affected, error) {
	return call[Affected](ctx, c, http.MethodPost, "/hosts"+segment(host)+"/revoke", nil)
}

// Disable stops hosts from running anything.
func (c *Client) Disable(ctx context.Context, hosts Selection) (*Affected, error) {
	return call[Affected](ctx, c, http.MethodPost, "/disable", hosts)
}

// Enable undoes Disable.
func (c *Client) Enable(ctx context.Context, hosts Selection) (*Affected, error) {
	return call[Affected](ctx, c, http.MethodPost, "/enable", hosts)
}

// Retire takes an assignment away from hosts.
func (c *Client) Retire(ctx context.Context, hosts Selection) (*Affected, error) {
	return call[Affected](ctx, c, http.MethodPost, "/retire", hosts)
}

// DecideHandlers has hosts run their pending handlers, or drop them.
func (c *Client) DecideHandlers(ctx context.Context, hosts Selection, drop bool) (*Affected, error) {
	if drop {
		return call[Affected](ctx, c, http.MethodPost, "/handlers/drop", hosts)
	}
	return call[Affected](ctx, c, http.MethodPost, "/handlers/run", hosts)
}

// Halt stops a release. Here and below, which is a release's number, an
// assignment's name for its newest release, or Latest.
func (c *Client) Halt(ctx context.Context, which, reason string) (*Release, error) {
	return call[Release](ctx, c, http.MethodPost, "/releases"+segment(which)+"/halt", Halt{Reason: reason})
}

// Latest stands for the newest release, when there is only one assignment.
const Latest = "+latest"

// Resume undoes Halt.
func (c *Client) Resume(ctx context.Context, which string) (*Release, error) {
	return call[Release](ctx, c, http.MethodPost, "/releases"+segment(which)+"/resume", nil)
}

// Former returns what a rollback of a release is to sign: each host's former
// release, or unless to is 0 that one.
func (c *Client) Former(ctx context.Context, which string, to uint64) (*Former, error) {
	var former Former
	return &former, c.exchange(ctx, http.MethodGet, fmt.Sprintf("/releases%s/former?to=%d", segment(which), to), nil, &former)
}

// Missing returns those of the blobs that the controller lacks.
func (c *Client) Missing(ctx context.Context, blobs *Digests) (*Digests, error) {
	var missing Digests
	return &missing, c.exchange(ctx, http.MethodPost, "/blobs/missing", blobs, &missing)
}

// Upload streams blobs, each as a BlobHeader and its bytes.
func (c *Client) Upload(ctx context.Context, blobs io.Reader) error {
	response, err := c.API.Do(ctx, http.MethodPost, Prefix+"/blobs", blobs)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// Reserve returns the number for a new release.
func (c *Client) Reserve(ctx context.Context) (*Number, error) {
	return call[Number](ctx, c, http.MethodPost, "/numbers", nil)
}

// Publish stores a release and assigns it, all at once or not at all.
func (c *Client) Publish(ctx context.Context, publication *Publication) (*Published, error) {
	return call[Published](ctx, c, http.MethodPost, "/releases", publication)
}

// OpenSession starts a live session. It ends unless it is polled.
func (c *Client) OpenSession(ctx context.Context, request SessionRequest) (*Session, error) {
	return call[Session](ctx, c, http.MethodPost, "/sessions", request)
}

// Poll waits for a session's requests after the first cursor of them.
func (c *Client) Poll(ctx context.Context, session string, cursor int64) (*Relay, error) {
	var relay Relay
	return &relay, c.exchange(ctx, http.MethodPost, "/sessions"+segment(session)+"/poll", &Relay{Cursor: cursor}, &relay)
}

// Reply answers requests of a session. Sending a reply twice is harmless.
func (c *Client) Reply(ctx context.Context, session string, replies []Relayed) error {
	return c.exchange(ctx, http.MethodPost, "/sessions"+segment(session)+"/replies", &Relay{Items: replies}, nil)
}

// CloseSession ends a live session.
func (c *Client) CloseSession(ctx context.Context, session string) error {
	return c.exchange(ctx, http.MethodDelete, "/sessions"+segment(session), nil, nil)
}

// Accounts lists the operators.
func (c *Client) Accounts(ctx context.Context) (*Accounts, error) {
	return call[Accounts](ctx, c, http.MethodGet, "/operators", nil)
}

// AddAccount makes an operator token.
func (c *Client) AddAccount(ctx context.Context, account Account) (*IssuedToken, error) {
	return call[IssuedToken](ctx, c, http.MethodPost, "/operators", account)
}

// RevokeAccount ends an operator's token.
func (c *Client) RevokeAccount(ctx context.Context, name string) error {
	return c.exchange(ctx, http.MethodDelete, "/operators"+segment(name), nil, nil)
}

// Link makes a link that logs the caller in to the web page.
func (c *Client) Link(ctx context.Context) (*Link, error) {
	return call[Link](ctx, c, http.MethodPost, "/logins", nil)
}

// EndLogins logs everyone out of the web page.
func (c *Client) EndLogins(ctx context.Context) error {
	return c.exchange(ctx, http.MethodDelete, "/logins", nil, nil)
}

// ActivityLog returns the newest changes.
func (c *Client) ActivityLog(ctx context.Context, limit int) (*ActivityLog, error) {
	return call[ActivityLog](ctx, c, http.MethodGet, "/audit?limit="+strconv.Itoa(limit), nil)
}

// Manifests returns every stored manifest, to be signed with a new key.
func (c *Client) Manifests(ctx context.Context) (*Rotation, error) {
	var rotation Rotation
	return &rotation, c.exchange(ctx, http.MethodGet, "/keys/signing", nil, &rotation)
}

// RotateSigningKey replaces the signing key and every signature at once.
func (c *Client) RotateSigningKey(ctx context.Context, rotation *Rotation) error {
	return c.exchange(ctx, http.MethodPost, "/keys/signing", rotation, nil)
}

// RotateAuthority replaces the certificate authority.
func (c *Client) RotateAuthority(ctx context.Context) error {
	return c.exchange(ctx, http.MethodPost, "/keys/authority", nil, nil)
}

// Preview compares a draft with the newest release that each of its hosts has.
func (c *Client) Preview(ctx context.Context, draft *Draft) (*Preview, error) {
	return call[Preview](ctx, c, http.MethodPost, "/previews", draft)
}
