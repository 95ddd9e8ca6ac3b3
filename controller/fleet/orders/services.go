package orders

import (
	"context"
	"slices"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
)

// Services returns the releases whose delegations a host is to serve now. With in.Wait it
// holds the answer, for at most api.LongPoll, while they are those that the host knows.
func (d *Dispatcher) Services(ctx context.Context, caller store.Host, in *api.Services) (*api.Services, error) {
	answer := &api.Services{}
	err := d.Core.Polls.Poll(ctx, caller.Name, func() (done bool, err error) {
		err = d.Core.Store.Read(func(tx *store.Tx) error {
			host, err := access.Recheck(tx, caller)
			answer.Wanted = nil
			if err == nil && !access.IsDisabled(tx, host, d.Core.Now()) {
				answer.Wanted = tx.Services().Wanted(host.Name)
			}
			return err
		})
		return !in.Wait || !slices.Equal(answer.Wanted, in.Wanted), err
	})
	return answer, err
}
