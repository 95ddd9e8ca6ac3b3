// Package connect gives a command its way to the operator API: over HTTPS with an
// operator token; else through the socket of the server that runs on the state
// folder; else, with no server running, inside the command's own process.
package connect

import (
	"context"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/controller/server"
	"krikri/internal/terminal/command"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Options says which controller is meant.
type Options struct {
	StateDir string
	// Database is as in statedir.Open.
	Database string
	// Token is an operator token. With one, StateDir is not used.
	Token string
	// SigningKey is the path of the signing key, if it is not in StateDir.
	SigningKey string
}

// Controller is a client, and what it holds open.
type Controller struct {
	*operator.Client
	options Options
	state   *statedir.State // unless a server answers
}

// patience allows for the slowest request, a publish to a very large fleet.
const patience = 5 * time.Minute

// Open connects. With create, it sets up a state folder that holds no controller;
// otherwise that is an error which wraps statedir.ErrNoState.
func Open(options Options, create bool) (*Controller, error) {
	c := &Controller{Client: &operator.Client{}, options: options}
	if options.Token != "" {
		token, err := api.ParseToken(options.Token)
		if err != nil {
			return nil, err
		}
		if token.Kind != api.OperatorToken {
			return nil, errors.New("cannot use an enrolment token as an operator's; make one with krikri-controller operator add")
		}
		c.API = api.Client{URL: token.URL, Transport: api.NewTransport(token.Pin.TLS(), patience), Bearer: hex.EncodeToString(token.Secret[:])}
		return c, nil
	}
	c.API = api.Client{URL: "http://localhost", Bearer: url.QueryEscape(command.User())}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return dialSocket(ctx, options.StateDir) }
	if probe, err := dialSocket(context.Background(), options.StateDir); err == nil {
		probe.Close()
		c.API.Transport = &http.Transport{DialContext: dial, DisableCompression: true, MaxIdleConnsPerHost: 4, IdleConnTimeout: api.LongPoll}
		return c, nil
	}
	state, err := statedir.Open(options.StateDir, options.Database, create)
	if err != nil {
		return nil, err
	}
	c.state = state
	c.API.Transport = server.New(server.Options{Store: state.Store, Ring: state.Ring, StateDir: options.StateDir}).InProcess()
	return c, nil
}

// SigningKeyPath returns where the signing key is expected, or "" if nobody said.
func (c *Controller) SigningKeyPath() string {
	if c.options.SigningKey != "" || c.options.Token != "" {
		return c.options.SigningKey
	}
	return keyring.SigningPath(c.options.StateDir)
}

// SigningKey reads the signing key.
func (c *Controller) SigningKey() (release.SigningKey, error) {
	if c.SigningKeyPath() == "" {
		return nil, errors.New("cannot sign a release without the fleet's signing key; name it with --signing-key")
	}
	return keyring.LoadSigningKey(c.SigningKeyPath())
}

// Close releases the store or the connections.
func (c *Controller) Close() error {
	if c.state != nil {
		return c.state.Close()
	}
	if transport, ok := c.API.Transport.(*http.Transport); ok {
		transport.CloseIdleConnections()
	}
	return nil
}
