package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"krikri/controller/fleet/store"
)

// The bounds on delivery. The pause after an attempt doubles, from firstPause, and an
// attempt ends well within it, so that no other controller starts one meanwhile.
const (
	MaxAttempts = 10
	MaxAge      = 24 * time.Hour
	firstPause  = 30 * time.Second
	patience    = 10 * time.Second
)

// LookEvery is how often Deliver is to be called.
const LookEvery = time.Second

// Result is how an attempt ended.
type Result string

// The results.
const (
	Delivered Result = "delivered"
	Retried   Result = "retried"
	Dropped   Result = "dropped" // the last attempt failed
)

// Webhook delivers the store's alerts.
type Webhook struct {
	// URL may itself be a secret, so it is neither stored nor logged.
	URL   string
	Store *store.Store
	Log   *slog.Logger
	Now   func() time.Time
	Count func(Result)
}

// CheckURL tells whether text can be a webhook's address. Its error does not repeat it.
func CheckURL(text string) error {
	if address, err := url.Parse(text); err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" {
		return errors.New("cannot use the webhook's URL: write it as https://NAME/PATH")
	}
	return nil
}

// Deliver makes one attempt at each alert that is due. Its error is the store's.
func (w *Webhook) Deliver(ctx context.Context) error {
	for ctx.Err() == nil {
		var a store.Alert
		var due bool
		err := w.Store.Read(func(tx *store.Tx) error {
			a, due = tx.DueAlert(w.Now().Add(-MaxAge), w.Now())
			return nil
		})
		if err != nil || !due {
			return err
		}
		if err := w.attempt(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

func (w *Webhook) attempt(ctx context.Context, a store.Alert) error {
	var mine bool
	err := w.Store.Write(func(tx *store.Tx) error {
		mine = tx.ClaimAlert(a, w.Now().Add(firstPause<<a.Attempts))
		return nil
	})
	if err != nil || !mine {
		return err
	}
	// A stop waits for the answer, or the next start would send the alert again.
	switch err := w.post(context.WithoutCancel(ctx), a); {
	case err == nil:
		defer w.Count(Delivered)
	case a.Attempts+1 < MaxAttempts:
		w.Log.Warn("cannot call the webhook; it will be tried again", "alert", a.ID, "error", err)
		w.Count(Retried)
		return nil
	default:
		w.Log.Error("cannot call the webhook; the alert is dropped", "alert", a.ID, "error", err)
		defer w.Count(Dropped)
	}
	return w.Store.Write(func(tx *store.Tx) error { tx.CloseAlert(a.ID); return nil })
}

func (w *Webhook) post(ctx context.Context, a store.Alert) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, strings.NewReader(a.Body))
	if err != nil {
		return CheckURL("")
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", a.ID)
	client := http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
