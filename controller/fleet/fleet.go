// Package fleet puts together the rules by which a controller runs its fleet. Each rule
// has its home in one of the packages below this one.
//
// The parties are hosts, which pull and report, and operators, who publish and steer.
// A rule takes typed arguments, among them the caller as package access has identified
// it, and returns a typed result. An error that the caller is meant to read is an
// *api.Error. No rule knows HTTP: package server decodes a request, checks the caller's
// role against the route, calls one method here, and encodes what it returns.
//
// All that lasts is in the store, but for live sessions. So a controller may be
// restarted at any moment, and several may serve one fleet from a shared store.
package fleet

import (
	"cmp"
	"log/slog"
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/delivery"
	"krikri/controller/fleet/enrol"
	"krikri/controller/fleet/inspect"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/operators"
	"krikri/controller/fleet/orders"
	"krikri/controller/fleet/parcels"
	"krikri/controller/fleet/releases"
	"krikri/controller/fleet/reports"
	"krikri/controller/fleet/rollout"
	"krikri/controller/fleet/rotation"
	"krikri/controller/fleet/sessions"
	"krikri/controller/fleet/steer"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/views"
	"krikri/protocol/operator"
)

// Options is what a fleet is made of. Only Store and Ring are needed.
type Options struct {
	Store *store.Store
	Ring  *keyring.Ring
	// StateDir is where a rotated ring is saved.
	StateDir  string
	Log       *slog.Logger     // nil logs nothing
	Now       func() time.Time // nil is the real clock
	Retention store.Retention  // zero is the default
	// Webhook is told of failed and halted rollouts.
	Webhook alert.Webhook
	// CountRun is told of each run that has ended.
	CountRun func(outcome operator.State, took time.Duration)
}

// Fleet is one controller's rules, by subject.
type Fleet struct {
	Core   *core.Core
	Access *access.Checker

	// These serve hosts.
	Enrolment *enrol.Registry
	Orders    *orders.Dispatcher
	Delivery  *delivery.Deliverer
	Links     *Links
	Reports   *reports.Collector

	// These serve operators.
	Releases  *releases.Intake
	Steering  *steer.Steering
	Sessions  *sessions.Sessions
	Exporter  *parcels.Exporter
	Importer  *parcels.Importer
	Inspector *inspect.Inspector
	Views     *views.Viewer
	Accounts  *operators.Accounts
	Logins    *operators.Logins
	Rotation  *rotation.Rotator

	Upkeep *Upkeep
}

// New returns a fleet whose upkeep has not been started.
func New(options Options) *Fleet {
	log := options.Log
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	now := options.Now
	if now == nil {
		now = time.Now
	}
	retention := cmp.Or(options.Retention, store.DefaultRetention())

	c := core.New(options.Store, options.Ring, options.StateDir, log, now)
	live := sessions.New(c)
	gates := rollout.NewGates(c)
	rollouts := &rollout.Driver{Core: c, Gates: gates}
	deliverer := &delivery.Deliverer{Core: c}
	inspector := &inspect.Inspector{Core: c, Deliverer: deliverer}
	collector := &reports.Collector{Core: c, Rollouts: rollouts, Sessions: live, KeepRuns: retention.Runs, CountRun: options.CountRun}
	return &Fleet{
		Core:      c,
		Access:    &access.Checker{Core: c},
		Enrolment: &enrol.Registry{Core: c, Sessions: live, Rollouts: rollouts},
		Orders:    &orders.Dispatcher{Core: c, Sessions: live},
		Delivery:  deliverer,
		Links:     &Links{sessions: live, gates: gates},
		Reports:   collector,
		Releases:  &releases.Intake{Core: c, Rollouts: rollouts, Sessions: live},
		Steering:  &steer.Steering{Core: c, Rollouts: rollouts},
		Sessions:  live,
		Exporter:  &parcels.Exporter{Core: c, Deliverer: deliverer, Inspector: inspector},
		Importer:  &parcels.Importer{Core: c, Reports: collector},
		Inspector: inspector,
		Views:     &views.Viewer{Core: c, Gates: gates},
		Accounts:  &operators.Accounts{Core: c, Sessions: live},
		Logins:    &operators.Logins{Core: c},
		Rotation:  &rotation.Rotator{Core: c},
		Upkeep:    &Upkeep{core: c, sessions: live, rollouts: rollouts, retention: retention, webhook: options.Webhook},
	}
}
