package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/controller/fleet/keyring"
)

func TestALinkLogsInOnceAndALoginEnds(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	v := f.visitor()
	ticket := ticketOf(f.do("web").line())
	v.get("/hosts?state=failed").want(http.StatusUnauthorized, `name="next" value="/hosts?state=failed"`)
	v.cookie = ticket
	v.get("/").want(http.StatusUnauthorized)
	v.offer(ticket, "/hosts").want(http.StatusSeeOther)
	equal(t, "where it leads", v.answer.Get("Location"), "/hosts")
	equal(t, "the cookie", v.answer.Get("Set-Cookie"), cookieName+"="+v.cookie+"; Path=/; Max-Age=43200; HttpOnly; Secure; SameSite=Lax")
	f.visitor().offer(ticket, "").want(http.StatusUnauthorized, "A link works once")
	f.visitor().offer(v.cookie, "").want(http.StatusUnauthorized)
	wantNowhere(t, f.dir, v.cookie, ticket)
	f.do("audit").want(0, "log in from 127.0.0.1")

	f.stop()
	f.start()
	v.get("/").want(http.StatusOK, "No host is enrolled yet")
	equal(t, "the policy", strings.HasPrefix(v.answer.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';"), true)
	v.get("/hosts/nobody").want(http.StatusNotFound, "Cannot find host &#34;nobody&#34;")
	v.get("/releases/7").want(http.StatusNotFound, "Cannot find release 7")

	late := ticketOf(f.do("web").line())
	f.pass(11 * time.Minute)
	f.visitor().offer(late, "").want(http.StatusUnauthorized)
	f.pass(12 * time.Hour)
	v.get("/").want(http.StatusUnauthorized)

	for _, end := range []func(*visitor){
		func(v *visitor) { v.send(http.MethodPost, "/logout", "").want(http.StatusSeeOther) },
		func(*visitor) { f.do("web", "--log-out-all").want(0) },
	} {
		v := f.logIn()
		cookie := v.cookie
		end(v)
		v.cookie = cookie
		v.get("/").want(http.StatusUnauthorized)
	}
}

func TestARevokedTokenEndsItsLoginsAndLinks(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	token := f.do("operator", "add", "ada").line()
	path := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(path, []byte(token), 0o600))
	typed := f.visitor()
	linked := f.visitor()
	typed.offer(token, "").want(http.StatusSeeOther)
	linked.offer(ticketOf(f.do("web", "--token-file", path).line()), "").want(http.StatusSeeOther)
	linked.get("/").want(http.StatusOK, "<span>ada</span>")
	unused := ticketOf(f.do("web", "--token-file", path).line())
	f.do("operator", "revoke", "ada").want(0)
	f.do("operator", "add", "ada").want(0)
	typed.get("/").want(http.StatusUnauthorized)
	linked.get("/").want(http.StatusUnauthorized)
	for text, refusal := range map[string]string{
		unused: "fresh link", token: "has been revoked", token[:40]: "cut short", f.do("token", "web1").line(): "enrols a host", "": "neither",
	} {
		f.visitor().offer(text, "").want(http.StatusUnauthorized, refusal)
	}
}

func TestAnotherSiteCannotUseTheForms(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	token := f.do("operator", "add", "ada").line()
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://elsewhere.example"}} {
		v := f.logIn()
		v.header.Set(header[0], header[1])
		v.offer(token, "").want(http.StatusForbidden, "another site")
		v.send(http.MethodPost, "/logout", "").want(http.StatusForbidden)
		v.get("/").want(http.StatusOK)
	}
	for _, next := range []string{"https://elsewhere.example", "//elsewhere.example", `/\elsewhere.example`, "/\t/elsewhere.example"} {
		v := f.visitor()
		v.offer(token, next).want(http.StatusSeeOther)
		equal(t, "where "+next+" leads", v.answer.Get("Location"), "/")
	}
}

// greet shakes hands as a browser does, and reports whether it was asked for a certificate.
func greet(address string, roots *x509.CertPool) (asked bool, err error) {
	conn, err := tls.Dial("tcp", address, &tls.Config{
		RootCAs: roots, NextProtos: []string{"h2", "http/1.1"},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked = true
			return &tls.Certificate{}, nil
		},
	})
	if err != nil {
		return asked, err
	}
	return asked, conn.Close()
}

func TestABrowserCanTrustTheAuthorityAndIsAskedForNoCertificate(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(f.do("web", "--authority").want(0).text))
	equal(t, "a certificate is asked for", must(greet(f.address, roots))(t), false)
}

func TestBrowsersAreShownTheOperatorsCertificateAndAgentsAreNot(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, dir: t.TempDir()}
	certFile := filepath.Join(f.dir, "web.pem")
	keyFile := filepath.Join(f.dir, "web.key")
	issue := func() *x509.CertPool {
		ring := must(keyring.Create(t.TempDir()))(t)
		roots := x509.NewCertPool()
		certificate := must(ring.ServerCertificate("127.0.0.1"))(t)
		check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
		check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))(t)}), 0o600))
		roots.AddCert(ring.Authorities[0])
		return roots
	}
	f.do("serve", "--web-cert", certFile).want(5, "without the other")
	f.do("serve", "--web-cert", certFile, "--web-key", keyFile).want(1, "as the web page's certificate and key", "no such file")
	roots := issue()
	out, wait, stop := f.following("serve", "--listen", "127.0.0.1:0", "--web-cert", certFile, "--web-key", keyFile)
	defer func() {
		stop()
		wait().want(0)
	}()
	awaitOutput(t, out, "serving", 1)
	f.address = regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(out.String())[1]
	must(greet(f.address, roots))(t)
	h := f.newHost()
	check(t, h.enroll(f.do("token", "a").line(), cycle.EnrollOptions{}))
	h.run().want(0)
	roots = issue()
	eventually(t, "the renewed certificate is shown", func() bool {
		_, err := greet(f.address, roots)
		return err == nil
	})
}
