package urllib

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/py/ospath"
)

// tlsConfig returns the settings of a request, less what depends on the server's name.
// It leaves the server's certificate to verify, which takes more of them than crypto/tls does.
func tlsConfig(r Request) (*tls.Config, error) {
	suites, err := cipherSuites(r.Ciphers)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		InsecureSkipVerify: true, MinVersion: tls.VersionTLS12, CipherSuites: suites,
		// Some servers ask for the client's certificate only once they have seen the path.
		Renegotiation: tls.RenegotiateOnceAsClient,
	}
	if r.ClientCert != "" {
		pair, err := tls.LoadX509KeyPair(r.ClientCert, cmp.Or(r.ClientKey, r.ClientCert))
		if err != nil {
			return nil, fmt.Errorf("cannot load the client certificate %q: %w", r.ClientCert, err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}

// verify checks a server against the authorities in caPath, or else against the host's as they
// are now: an earlier task may have added one.
func verify(env Environment, caPath, host string, state tls.ConnectionState) error {
	roots := x509.NewCertPool()
	if caPath != "" {
		certificates, err := env.ReadFile(caPath)
		if err != nil {
			return err
		}
		if !roots.AppendCertsFromPEM(certificates) {
			return fmt.Errorf("cannot use %q as ca_path: it holds no PEM certificate", caPath)
		}
		return VerifyServer(state, roots, host)
	}
	trust := func(paths ...string) {
		for _, path := range paths {
			if content, err := env.ReadFile(path); err == nil {
				roots.AppendCertsFromPEM(content)
			}
		}
	}
	// The bundle nearly always does, and the folders hold hundreds of files.
	trust(cmp.Or(env.getenv("SSL_CERT_FILE"), systemBundle()))
	if VerifyServer(state, roots, host) == nil {
		return nil
	}
	trust(looseAuthorities(env)...)
	return VerifyServer(state, roots, host)
}

// looseAuthorities lists the files that OpenSSL finds by their hashes, and those that Ansible adds.
func looseAuthorities(env Environment) (paths []string) {
	for _, dir := range filepath.SplitList(cmp.Or(env.getenv("SSL_CERT_DIR"), "/etc/ssl/certs")) {
		paths = append(paths, ospath.GlobOnDisk(dir+"/"+strings.Repeat("[0-9a-f]", 8)+".[0-9]")...)
	}
	for _, dir := range []string{"/etc/pki/ca-trust/extracted/pem", "/etc/pki/tls/certs", "/usr/share/ca-certificates/cacert.org", "/etc/ansible"} {
		for _, ending := range []string{".pem", ".cer", ".crt"} {
			paths = append(paths, ospath.GlobOnDisk(dir+"/*"+ending)...)
		}
	}
	return paths
}

// VerifyServer checks that one of roots has signed a server's certificate, and that it is for
// host, unless that is empty. As in OpenSSL, the common name counts if there is no alternative one.
func VerifyServer(state tls.ConnectionState, roots *x509.CertPool, host string) error {
	if len(state.PeerCertificates) == 0 {
		return errors.New("x509: the server has sent no certificate")
	}
	leaf := state.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, link := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(link)
	}
	chains, err := leaf.Verify(options)
	if err != nil || host == "" {
		return err
	}
	mismatch := leaf.VerifyHostname(host)
	// Verify has not held the common name against an authority that may sign only for some names.
	if mismatch == nil || len(leaf.DNSNames) > 0 || slices.ContainsFunc(chains[0], limitsNames) {
		return mismatch
	}
	byCommonName := x509.Certificate{DNSNames: []string{leaf.Subject.CommonName}, IPAddresses: leaf.IPAddresses}
	return byCommonName.VerifyHostname(host)
}

func limitsNames(authority *x509.Certificate) bool {
	return len(authority.PermittedDNSDomains)+len(authority.ExcludedDNSDomains) > 0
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
