package packages

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"time"

	"golang.org/x/net/http/httpproxy"

	"krikri/modules/sdk"
)

const (
	keyLimit     = 16 << 20
	answerWithin = 30 * time.Second
)

// openURL starts fetching a key or a package, through the proxy of the task's environment.
func openURL(t *sdk.Task, address string, verify bool) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(t, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if request.URL.Scheme == "file" {
		return os.Open(request.URL.Path)
	}
	either := func(lower, upper string) string {
		return sdk.Pick(t.Getenv(lower) != "", t.Getenv(lower), t.Getenv(upper))
	}
	proxy := (&httpproxy.Config{
		HTTPProxy: either("http_proxy", "HTTP_PROXY"), HTTPSProxy: either("https_proxy", "HTTPS_PROXY"), NoProxy: either("no_proxy", "NO_PROXY"),
	}).ProxyFunc()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: !verify, RootCAs: hostRoots(t)}
	transport.DisableKeepAlives, transport.DisableCompression, transport.ResponseHeaderTimeout = true, true, answerWithin
	request.Header.Set("User-Agent", "ansible-httpget")
	response, err := (&http.Client{Transport: transport}).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("Request failed: <urlopen error %w>", failed.Err)
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("HTTP Error %d: %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response.Body, nil
}

// hostRoots reads the host's authorities anew, since an earlier task may have
// installed some. With nil, Go looks for them itself.
func hostRoots(t *sdk.Task) *x509.CertPool {
	for _, file := range []string{t.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"} {
		pool, err := sdk.Cached(t, file, func(content []byte) (*x509.CertPool, error) {
			pool := x509.NewCertPool()
			pool.AppendCertsFromPEM(content)
			return pool, nil
		})
		if err == nil {
			return pool
		}
	}
	return nil
}

// download returns a small document, such as a key.
func download(t *sdk.Task, address string, verify bool) ([]byte, error) {
	body, err := openURL(t, address, verify)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, keyLimit+1))
	if len(data) > keyLimit {
		return nil, fmt.Errorf("it is larger than %d bytes", keyLimit)
	}
	return data, err
}

// downloadFile fetches a package into the task's own folder.
func downloadFile(t *sdk.Task, address string, verify bool) (string, error) {
	dir, err := t.TempDir()
	if err != nil {
		return "", err
	}
	body, err := openURL(t, address, verify)
	if err != nil {
		return "", sdk.Failf("Failure downloading %s, %v", address, err)
	}
	defer body.Close()
	parsed, _ := url.Parse(address)
	file, err := os.CreateTemp(dir, "download-*"+path.Ext(parsed.Path))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, body)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", sdk.Failf("Failure downloading %s, %v", address, err)
	}
	return file.Name(), nil
}
