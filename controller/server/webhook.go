package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/store"
	"krikri/controller/server/metrics"
)

// errWebhookURL does not repeat the URL, which may itself be a secret.
var errWebhookURL = errors.New("cannot use the webhook's URL: write it as https://NAME/PATH")

// CheckWebhookURL tells whether text can be a webhook's address.
func CheckWebhookURL(text string) error {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" {
		return errWebhookURL
	}
	if address.Scheme != "https" && address.Scheme != "http" {
		return errWebhookURL
	}
	return nil
}

// NewWebhook returns a webhook that posts to a URL, which is neither stored nor logged.
func NewWebhook(url string, counters *metrics.Counters) alert.Webhook {
	return webhook{url: url, counters: counters}
}

type webhook struct {
	url      string
	counters *metrics.Counters
}

func (w webhook) Count(result alert.Result) { w.counters.Called(result) }

func (w webhook) Post(ctx context.Context, a store.Alert) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, strings.NewReader(a.Body))
	if err != nil {
		return errWebhookURL
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", a.ID)
	client := http.Client{
		Timeout:       alert.Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	answer, err := client.Do(request)
	// A *url.Error quotes the URL, so only its cause is passed on.
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", answer.StatusCode)
	}
	return nil
}
