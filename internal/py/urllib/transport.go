package urllib

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"krikri/internal/py/ospath"
)

func newTransport(env Environment, r Request) (*http.Transport, error) {
	config := &tls.Config{InsecureSkipVerify: !r.ValidateCerts, MinVersion: tls.VersionTLS12}
	var err error
	if config.CipherSuites, err = cipherSuites(r.Ciphers); err != nil {
		return nil, err
	}
	if r.ClientCert != "" {
		pair, err := tls.LoadX509KeyPair(r.ClientCert, cmp.Or(r.ClientKey, r.ClientCert))
		if err != nil {
			return nil, fmt.Errorf("cannot load the client certificate %q: %w", r.ClientCert, err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	transport := &http.Transport{DisableCompression: true, DisableKeepAlives: true, TLSClientConfig: config}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if r.UnixSocket != "" {
			network, address = "unix", r.UnixSocket
		}
		return Dial(ctx, network, address, r.Timeout)
	}
	// The transport asks for the proxy before each connection, which is the moment to read the authorities.
	transport.Proxy = func(request *http.Request) (*url.URL, error) {
		if request.URL.Scheme == "https" && r.ValidateCerts && config.RootCAs == nil {
			if config.RootCAs, err = authorities(env, r.CAPath); err != nil {
				return nil, err
			}
		}
		if !r.UseProxy || r.UnixSocket != "" {
			return nil, nil
		}
		return proxyFor(env, request.URL)
	}
	return transport, nil
}

// Dial opens a connection that fails once nothing has moved on it for a time, unless that is zero.
func Dial(ctx context.Context, network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
	if err != nil || timeout <= 0 {
		return conn, err
	}
	return patientConn{conn, timeout}, nil
}

// patientConn fails once nothing has moved, either way, for a time.
type patientConn struct {
	net.Conn
	timeout time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}

func proxyFor(env Environment, target *url.URL) (*url.URL, error) {
	setting := func(name string) string {
		if text, ok := env.LookupEnv(name); ok {
			return text
		}
		return env.getenv(strings.ToUpper(name))
	}
	proxy := setting(target.Scheme + "_proxy")
	for exempt := range strings.SplitSeq(strings.ToLower(setting("no_proxy")), ",") {
		exempt = strings.TrimLeft(strings.TrimSpace(exempt), ".")
		covers := func(host string) bool { return strings.HasSuffix("."+strings.ToLower(host), "."+exempt) }
		if exempt == "*" || (exempt != "" && (covers(target.Host) || covers(target.Hostname()))) {
			return nil, nil
		}
	}
	if proxy == "" {
		return nil, nil
	}
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	return url.Parse(proxy)
}

// authorities reads the host's as they are now: an earlier task may have added one.
func authorities(env Environment, caPath string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if caPath != "" {
		certificates, err := env.ReadFile(caPath)
		if err == nil && !pool.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("cannot use %q as ca_path: it holds no PEM certificate", caPath)
		}
		return pool, err
	}
	files := []string{env.getenv("SSL_CERT_FILE"), systemBundle()}
	for _, dir := range append(filepath.SplitList(env.getenv("SSL_CERT_DIR")), "/etc/ansible", "/usr/local/share/ca-certificates") {
		files = append(files, ospath.GlobOnDisk(dir+"/*")...)
	}
	for _, path := range files {
		if content, err := env.ReadFile(path); err == nil {
			pool.AppendCertsFromPEM(content)
		}
	}
	return pool, nil
}

// systemBundle returns the file in which this distribution keeps its authorities, or "".
func systemBundle() string {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// cipherSuites reads OpenSSL's list: whole names, or words of a name joined by +, which ! or - removes.
func cipherSuites(list []string) ([]uint16, error) {
	if len(list) == 0 {
		return nil, nil
	}
	respell := strings.NewReplacer("TLS_RSA_WITH_", "", "TLS_", "", "_WITH", "", "_CBC", "", "AES_", "AES", "_POLY1305_SHA256", "-POLY1305", "_", "-")
	classes := strings.NewReplacer("EECDH", "ECDHE", "ECDHE", "ECDHE", "ECDH", "ECDHE", "AESGCM", "GCM", "DEFAULT", "", "HIGH", "", "ALL", "")
	var allowed, banned []uint16
	for word := range strings.SplitSeq(strings.Join(list, ":"), ":") {
		for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
			name, plain := respell.Replace(suite.Name), strings.TrimLeft(word, "!-+")
			lacks := func(part string) bool { return !strings.Contains(name, classes.Replace(part)) }
			switch inClass := !suite.Insecure && !strings.Contains(plain, "-") && !slices.ContainsFunc(strings.Split(plain, "+"), lacks); {
			case plain == "" || (plain != name && !inClass):
			case word[0] == '!' || word[0] == '-':
				banned = append(banned, suite.ID)
			default:
				allowed = append(allowed, suite.ID)
			}
		}
	}
	allowed = slices.DeleteFunc(allowed, func(id uint16) bool { return slices.Contains(banned, id) })
	if len(allowed) == 0 {
		return nil, fmt.Errorf("cannot use the ciphers %q: none of them is available", strings.Join(list, ":"))
	}
	return allowed, nil
}
