package server

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"krikri/controller/fleet/operators"
	"krikri/controller/fleet/store"
	"krikri/controller/server/web"
	"krikri/protocol/api"
)

const (
	// The prefix makes a browser keep the cookie to this host's name, and to HTTPS.
	cookieName = "__Host-krikri"
	maxForm    = 8 << 10
)

// currentLogin returns the login whose cookie the caller shows, or operators.ErrNoLogin.
func (p pages) currentLogin(c *call) (store.Login, error) {
	cookies := c.CookiesNamed(cookieName)
	if len(cookies) == 0 {
		return store.Login{}, operators.ErrNoLogin
	}
	return p.fleet.Logins.Find(cookies[0].Value)
}

func (p pages) loginForm(c *call) error { return p.draw(c, http.StatusOK, web.Login{}) }

func (p pages) logIn(c *call) error {
	if err := checkOrigin(c); err != nil {
		return err
	}
	body, err := io.ReadAll(c)
	if err != nil {
		return api.Errorf(api.Invalid, "cannot read the form: %v", err)
	}
	form, _ := url.ParseQuery(string(body)) // What cannot be read counts as a wrong token.
	text := strings.TrimSpace(form.Get("token"))
	secret, err := p.fleet.Logins.LogIn(text, c.RemoteAddr)
	if errors.Is(err, operators.ErrNoLogin) {
		return p.draw(c, http.StatusUnauthorized, web.Login{Next: form.Get("next"), Refusal: whyNoLogin(text)})
	}
	if err != nil {
		return err
	}
	setCookie(c, secret, operators.LoginLife)
	redirect(c, ownPath(form.Get("next")))
	return nil
}

func (p pages) logOut(c *call) error {
	if err := checkOrigin(c); err != nil {
		return err
	}
	login, err := p.currentLogin(c)
	if err == nil {
		err = p.fleet.Logins.LogOut(login)
	}
	if err != nil && !errors.Is(err, operators.ErrNoLogin) {
		return err
	}
	setCookie(c, "", -time.Second)
	redirect(c, "/login")
	return nil
}

func checkOrigin(c *call) error {
	if new(http.CrossOriginProtection).Check(c.Request) != nil {
		return api.Errorf(api.Forbidden, "cannot take a form that another site has sent")
	}
	return nil
}

func whyNoLogin(text string) string {
	token, err := api.ParseToken(text)
	switch {
	case err == nil && token.Kind != api.OperatorToken:
		return "That token enrols a host. Use an operator’s token, or a link."
	case err == nil:
		return "That token has been revoked, or is of another fleet."
	case strings.HasPrefix(text, "krikri-"):
		return "That token is mistyped or cut short. Copy the whole line again."
	}
	return "That is neither an operator’s token nor a fresh link. A link works once, within ten minutes."
}

// ownPath returns next if a browser would take it for a path of this site, and otherwise "/".
func ownPath(next string) string {
	isPath := strings.HasPrefix(next, "/") && !strings.HasPrefix(next, "//")
	// Browsers read a backslash as a slash, and drop some white space.
	ambiguous := strings.ContainsFunc(next, func(r rune) bool { return r == '\\' || r <= ' ' })
	if !isPath || ambiguous {
		return "/"
	}
	return next
}

func setCookie(c *call, secret string, life time.Duration) {
	http.SetCookie(c.w, &http.Cookie{
		Name: cookieName, Value: secret, Path: "/", MaxAge: int(life.Seconds()), Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

func redirect(c *call, to string) {
	c.w.Header().Set("Location", to)
	response{c}.WriteHeader(http.StatusSeeOther)
}
