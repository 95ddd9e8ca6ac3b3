package steer

import (
	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// RunHandlers has hosts run their pending handlers, whatever those wait for.
func (s *Steering) RunHandlers(by access.Operator, request operator.Selection) (operator.Affected, error) {
	return s.changeHosts(by, "run the handlers of", request, decideHandlers(request.Handler, false))
}

// DropHandlers has hosts forget their pending handlers.
func (s *Steering) DropHandlers(by access.Operator, request operator.Selection) (operator.Affected, error) {
	return s.changeHosts(by, "drop the handlers of", request, decideHandlers(request.Handler, true))
}

// decideHandlers decides only about handlers that a host has told of, so never about a later one.
func decideHandlers(name string, drop bool) hostChange {
	return func(tx *core.Change, host string, _ bool) (hasAny bool) {
		for _, row := range tx.PendingHandlers().All(store.Scope(host)) {
			if decisions := api.Decide(row.Handlers, name, drop, tx.Now.UnixMicro()); len(decisions) > 0 {
				row.Decisions = row.Decisions.With(decisions)
				tx.PendingHandlers().Put(row)
				hasAny = true
			}
		}
		return hasAny
	}
}
