package server

import (
	"crypto/rand"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"krikri/controller/fleet/store"
	"krikri/controller/server/web"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/seal"
)

const (
	// The prefix makes a browser keep the cookie to this host's name, and to HTTPS.
	cookieName = "__Host-krikri"
	loginLife  = 12 * time.Hour
	ticketLife = 10 * time.Minute
	maxForm    = 8 << 10
)

// addLogin stores a login or a ticket, and returns its secret.
func addLogin(tx *change, login store.Login, life time.Duration) string {
	secret := rand.Text()
	login.Digest, login.Expires = seal.Sum([]byte(secret)), tx.now.Add(life)
	tx.AddLogin(login, tx.now)
	return secret
}

// issueLink puts a ticket in the fragment, which reaches no log, and which the page's script sends.
func (s *Server) issueLink(c *call) error {
	var link operator.Link
	err := s.write(func(tx *change) error {
		base := tx.Setting(store.URL)
		if base == "" {
			return api.Errorf(api.NotFound, "cannot make a link before the controller has served: start krikri-controller serve")
		}
		ticket := addLogin(tx, store.Login{Operator: c.operator, Token: c.token, Ticket: true}, ticketLife)
		link = operator.Link{URL: api.SplitURL(base)[0] + "/login#" + ticket, Expires: tx.now.Add(ticketLife).UTC()}
		return nil
	})
	if err != nil {
		return err
	}
	return c.sendJSON(link)
}

func (s *Server) endLogins(c *call) error {
	return s.act(c, "log out", func(tx *change) (string, error) { tx.RemoveLogins(); return "everyone", nil })
}

// login returns the login whose cookie the caller shows.
func (s *Server) login(c *call) (login store.Login, found bool, err error) {
	if cookies := c.CookiesNamed(cookieName); len(cookies) > 0 {
		err = s.store.Read(func(tx *store.Tx) error {
			login, found = tx.Login(seal.Sum([]byte(cookies[0].Value)), s.now())
			return nil
		})
	}
	return login, found && !login.Ticket, err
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

func sameOrigin(c *call) error {
	if new(http.CrossOriginProtection).Check(c.Request) != nil {
		return api.Errorf(api.Forbidden, "cannot take a form that another site has sent")
	}
	return nil
}

func (s *Server) loginPage(c *call) error { return s.draw(c, http.StatusOK, web.Login{}) }

// warrant returns the login to which a ticket or an operator token entitles its holder.
func warrant(tx *store.Tx, text string, now time.Time) (store.Login, bool) {
	if ticket, found := tx.Login(seal.Sum([]byte(text)), now); found {
		return ticket, ticket.Ticket
	}
	login := store.Login{Token: tokenDigest(text)}
	account, found := tx.Account(login.Token)
	login.Operator = account.Name
	return login, found
}

func (s *Server) logIn(c *call) error {
	if err := sameOrigin(c); err != nil {
		return err
	}
	body, err := io.ReadAll(c)
	if err != nil {
		return api.Errorf(api.Invalid, "cannot read the form: %v", err)
	}
	form, _ := url.ParseQuery(string(body)) // what cannot be read is a wrong token
	text, next, secret := strings.TrimSpace(form.Get("token")), form.Get("next"), ""
	// A stranger's guess costs only a read.
	known, err := look(s, func(tx *store.Tx) (bool, error) { _, found := warrant(tx, text, s.now()); return found, nil })
	if known && err == nil {
		err = s.write(func(tx *change) error {
			if login, found := warrant(tx.Tx, text, tx.now); found && (!login.Ticket || tx.RemoveLogin(login.Digest)) {
				secret = addLogin(tx, store.Login{Operator: login.Operator, Token: login.Token}, loginLife)
				tx.Record(tx.now, login.Operator, "log in", "from "+c.RemoteAddr)
			}
			return nil
		})
	}
	if err != nil {
		return err
	} else if secret == "" {
		return s.draw(c, http.StatusUnauthorized, web.Login{Next: next, Refusal: refusalOf(text)})
	}
	setCookie(c, secret, loginLife)
	// Only a path of this site is followed.
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, func(r rune) bool { return r == '\\' || r <= ' ' }) {
		next = "/"
	}
	redirect(c, next)
	return nil
}

func refusalOf(text string) string {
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

func (s *Server) logOut(c *call) error {
	if err := sameOrigin(c); err != nil {
		return err
	}
	login, found, err := s.login(c)
	if found {
		err = s.write(func(tx *change) error { tx.RemoveLogin(login.Digest); return nil })
	}
	if err != nil {
		return err
	}
	setCookie(c, "", -time.Second)
	redirect(c, "/login")
	return nil
}
