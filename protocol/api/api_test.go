package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"krikri/protocol/seal"
)

func TestEveryTypingMistakeInATokenIsCaught(t *testing.T) {
	token := Token{Kind: EnrolToken, URL: "https://controller.example", Secret: seal.NewKey()}
	text, _ := token.Text()
	if got, err := ParseToken(" " + text + "\n"); err != nil || *got != token {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i := len("krikri-"); i < len(text); i++ {
		typo := []byte(text)
		typo[i] = 'A'
		if text[i] == 'A' {
			typo[i] = 'B'
		}
		for _, bad := range []string{string(typo), text[:i]} {
			if _, err := ParseToken(bad); err == nil || !strings.Contains(err.Error(), "mistyped or cut short") {
				t.Errorf("%s gives %v", bad, err)
			}
		}
	}
}

func FuzzParseToken(f *testing.F) {
	text, _ := (&Token{Kind: OfflineToken, Identity: &Identity{}}).Text()
	f.Add(text)
	f.Fuzz(func(t *testing.T, text string) {
		if token, err := ParseToken(text); err == nil && token.Kind == OfflineToken && token.Identity == nil {
			t.Errorf("%q is an offline token with no identity", text)
		}
	})
}

func TestRetryBacksOffAndHeedsTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		tries := 0
		err := Retry(t.Context(), time.Minute, func() error {
			tries++
			return &UnreachableError{Cause: errors.New("down")}
		})
		if took := time.Since(start); !Transient(err) || took != time.Minute || tries < 15 || tries > 35 {
			t.Errorf("%d tries in %v: %v", tries, took, err)
		}
		start = time.Now()
		answers := []error{&Error{Code: Busy, RetryAfter: 20 * time.Second}, Errorf(Forbidden, "no")}
		err = Retry(t.Context(), time.Minute, func() (err error) {
			err = answers[0]
			answers = answers[1:]
			return err
		})
		if took := time.Since(start); CodeOf(err) != Forbidden || took < 20*time.Second || took > 40*time.Second {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

func TestHostsThatArePutOffTogetherComeBackApartAndEverLater(t *testing.T) {
	busy := &Error{Code: Busy, RetryAfter: 3 * time.Second}
	seconds := map[time.Duration]bool{}
	for range 200 {
		var backoff Backoff
		first := backoff.Next(busy, time.Minute)
		second := backoff.Next(busy, time.Minute)
		seconds[first/time.Second] = true
		within := func(pause, least time.Duration) bool { return pause >= least && pause < 2*least }
		if !within(first, 3*time.Second) || !within(second, 6*time.Second) {
			t.Fatalf("the pauses are %v and %v", first, second)
		}
	}
	if len(seconds) != 3 {
		t.Errorf("they come back in the seconds %v", seconds)
	}
}

func TestARequestGoesToTheNextControllerOnlyIfThatIsHarmless(t *testing.T) {
	answering := func(code Code) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if code == "" {
				_, _ = io.Copy(w, r.Body)
				return
			}
			w.WriteHeader(code.Status())
			_ = json.NewEncoder(w).Encode(Errorf(code, "%s", code))
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	sound := answering("")
	failing := answering(Internal)
	for _, c := range []struct {
		first      string
		repeatable bool
		want       string
	}{
		{"http://127.0.0.1:0", false, "body body"},
		{answering(Busy), false, "body body"},
		{failing, true, "body body"},
		{failing, false, "internal body"},
		{answering(Forbidden), true, "forbidden forbidden"},
	} {
		client := Client{URL: c.first + "," + sound, Transport: NewTransport(nil, Patience), Repeatable: c.repeatable}
		post := func() string {
			answer, err := client.Bytes(t.Context(), http.MethodPost, "/", []byte("body"), MaxSmall)
			return string(answer) + string(CodeOf(err))
		}
		if got := post() + " " + post(); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestAnEndlessOrSilentAnswerIsGivenUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for chunk := make([]byte, 4096); r.URL.Path == "/endless" && r.Context().Err() == nil; {
			_, _ = w.Write(chunk)
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	get := func(route string, patience time.Duration) error {
		client := Client{URL: server.URL, Transport: NewTransport(nil, patience)}
		_, err := client.Bytes(context.Background(), http.MethodGet, route, nil, MaxSmall)
		return err
	}
	if err := get("/endless", Patience); CodeOf(err) != TooLarge {
		t.Errorf("an endless answer gives %v", err)
	}
	if err := get("/silent", 20*time.Millisecond); !Transient(err) || !strings.Contains(err.Error(), "timeout") {
		t.Errorf("a silent server gives %v", err)
	}
}
