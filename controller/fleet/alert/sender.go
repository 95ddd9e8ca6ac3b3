package alert

import (
	"context"
	"log/slog"
	"time"

	"krikri/controller/fleet/store"
)

// The bounds on delivery. The pause after an attempt doubles, from firstPause. An attempt
// ends well within it, so that no other controller starts one meanwhile.
const (
	MaxAttempts = 10
	MaxAge      = 24 * time.Hour
	firstPause  = 30 * time.Second
	// Patience is how long one attempt may take.
	Patience = 10 * time.Second
)

// Result is how an attempt ended.
type Result string

// The results.
const (
	Delivered Result = "delivered"
	Retried   Result = "retried"
	Dropped   Result = "dropped" // the last attempt failed
)

// Webhook is where alerts go.
type Webhook interface {
	// Post makes one attempt, within Patience. Its error is logged, so it must not show
	// the webhook's address, which may be a secret.
	Post(ctx context.Context, a store.Alert) error
	// Count is told how each attempt has ended, for the metrics.
	Count(Result)
}

// Sender takes the store's alerts to a webhook.
type Sender struct {
	Webhook Webhook
	Store   *store.Store
	Log     *slog.Logger
	Now     func() time.Time
}

// SendDue makes one attempt at each alert that is due. Its error is the store's.
func (s *Sender) SendDue(ctx context.Context) error {
	for ctx.Err() == nil {
		var a store.Alert
		var due bool
		err := s.Store.Read(func(tx *store.Tx) error {
			a, due = tx.Alerts().NextDue(s.Now().Add(-MaxAge), s.Now())
			return nil
		})
		if err != nil || !due {
			return err
		}
		if err := s.attempt(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sender) attempt(ctx context.Context, a store.Alert) error {
	var claimed bool
	err := s.Store.Write(func(tx *store.Tx) error {
		claimed = tx.Alerts().Claim(a, s.Now().Add(firstPause<<a.Attempts))
		return nil
	})
	if err != nil || !claimed {
		return err
	}
	// A controller that is stopping waits for the answer, or its next start would send the alert again.
	err = s.Webhook.Post(context.WithoutCancel(ctx), a)
	if err == nil {
		return s.close(a, Delivered)
	}
	if a.Attempts+1 >= MaxAttempts {
		s.Log.Error("cannot call the webhook; the alert is dropped", "alert", a.ID, "error", err)
		return s.close(a, Dropped)
	}
	s.Log.Warn("cannot call the webhook; it will be tried again", "alert", a.ID, "error", err)
	s.Webhook.Count(Retried)
	return nil
}

// close ends the attempts at an alert.
func (s *Sender) close(a store.Alert, result Result) error {
	err := s.Store.Write(func(tx *store.Tx) error {
		tx.Alerts().Close(a.ID)
		return nil
	})
	s.Webhook.Count(result)
	return err
}
