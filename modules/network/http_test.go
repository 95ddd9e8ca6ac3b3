package network_test

import (
	"bufio"
	"crypto/md5"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"regexp"
	"strings"
	"testing"

	"krikri/modules/network"
	"krikri/modules/sdk/sdktest"
)

type args = sdktest.Args

func serve(t *testing.T, handler http.HandlerFunc) (*sdktest.Harness, string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	h := sdktest.New(t, network.Table()...)
	h.Env = []string{"http_proxy=", "https_proxy="}
	return h, server.URL
}

func TestCertificatesAndCiphers(t *testing.T) {
	h, _ := serve(t, nil)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, tls.CipherSuiteName(r.TLS.CipherSuite))
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{MaxVersion: tls.VersionTLS12}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if msg := h.Run("uri", args{"url": server.URL}).Want("status", -1).Text("msg"); !strings.Contains(msg, "[SSL: CERTIFICATE_VERIFY_FAILED]") {
		t.Errorf("got %q", msg)
	}
	h.Run("uri", args{"url": server.URL, "validate_certs": false}).Want("status", 200)
	authority := h.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	h.Run("uri", args{"url": server.URL, "ca_path": authority, "ciphers": []string{"@SECLEVEL=2", "ECDH+AESGCM", "!AES128"}, "return_content": true}).
		Want("content", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384")
	h.Env = append(h.Env, "SSL_CERT_FILE="+authority)
	h.Run("get_url", args{"url": server.URL, "dest": "a"}).WantChanged(true)
}

func TestDigestAuthentication(t *testing.T) {
	h, address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sum := func(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) }
		proof := r.Header.Get("Authorization")
		own := append(regexp.MustCompile(`cnonce="(\w+)"`).FindStringSubmatch(proof), "", "")[1]
		if !strings.Contains(proof, sum(sum("ada:r:open")+":n:00000001:"+own+":auth:"+sum("GET:/a?b"))) {
			w.Header().Set("WWW-Authenticate", `Digest realm="r", nonce="n", qop="auth"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	h.Run("uri", args{"url": address + "/a?b", "user": "ada", "password": "open"}).Want("status", 200)
	h.Run("uri", args{"url": address + "/a?b", "user": "ada", "password": "shut"}).WantFailure("Status code was 401 and not [200]: HTTP Error 401: Unauthorized")
}

func TestNetrcProxyAndUnredirectedHeaders(t *testing.T) {
	h, address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		user, _, _ := r.BasicAuth()
		fmt.Fprint(w, r.URL.Host, "|", user)
	})
	h.Env = append(h.Env, "http_proxy="+address, "no_proxy=127.0.0.1", "NETRC="+h.Write("netrc", "machine other login x password y\nmachine 127.0.0.1 login ada password open\n"))
	h.Run("uri", args{"url": "http://a.invalid/", "return_content": true}).Want("content", "a.invalid|")
	h.Run("uri", args{"url": address + "/moved", "return_content": true}).Want("content", "|ada")
	h.Run("uri", args{"url": address + "/moved", "return_content": true, "unredirected_headers": "authorization"}).Want("content", "|")
}

func TestMultipartBody(t *testing.T) {
	h, address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		file, header, err := r.FormFile("f")
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		content, _ := io.ReadAll(file)
		fmt.Fprint(w, r.FormValue("a"), " ", header.Filename, " ", string(content))
	})
	h.Offered["d/f.txt"] = "text"
	body := args{"a": "b", "f": args{"filename": "d/f.txt", "multipart_encoding": "7or8bit"}}
	h.Run("uri", args{"url": address, "method": "POST", "body_format": "form-multipart", "body": body, "return_content": true}).Want("content", "b f.txt text")
}

func TestBrokenDownloadLeavesTheOldFile(t *testing.T) {
	h, address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		w.Header().Set("Failed", "a header is not a verdict")
		if fmt.Fprint(w, "short"); r.URL.Path == "/silent" {
			<-r.Context().Done()
		}
	})
	h.Write("a", "old")
	h.Run("get_url", args{"url": address, "dest": "a"}).WantFailure("failed to create temporary content file: unexpected EOF")
	h.Run("uri", args{"url": address, "dest": "a"}).WantFailure(`cannot write "a", which is left as it was: unexpected EOF`)
	h.Run("uri", args{"url": address + "/silent", "timeout": 1}).WantFailure("Status code was -1 and not [200]: Connection failure: timed out")
	h.Run("uri", args{"url": address}).Want("failed", nil)
	h.WantFile("a", "old")
}

func TestWaitForAPortToDrain(t *testing.T) {
	h, address := serve(t, nil)
	address = strings.TrimPrefix(address, "http://")
	_, port, _ := net.SplitHostPort(address)
	task := args{"port": port, "state": "drained", "timeout": 0}
	h.Run("wait_for", task).WantChanged(false)
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	h.Run("wait_for", task).WantFailure("Timeout when waiting for " + address + " to drain")
	task["exclude_hosts"] = "127.0.0.1"
	h.Run("wait_for", task).WantChanged(false)
}

func TestASpaceInAURLIsNotSent(t *testing.T) {
	h, address := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was asked") })
	h.Run("uri", args{"url": address + "/f?x=a b"}).WantFailure("An unknown error occurred: URL can't contain control characters. '/f?x=a b' (found at least ' ')")
	h.Run("get_url", args{"url": address + "/a b", "dest": "f"}).WantFailure("An unknown error occurred: URL can't contain control characters. '/a b' (found at least ' ')")
}

func TestNamesAreResolvedByTheHostsNameServices(t *testing.T) {
	h, address := serve(t, func(http.ResponseWriter, *http.Request) {})
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(address, "http://"))
	h.Write("nss/getent", "#!/bin/sh\necho 127.0.0.1 STREAM\n")
	t.Setenv("PATH", h.Path("nss"))
	h.Run("uri", args{"url": "http://db.invalid:" + port}).Want("status", 200)
	h.Run("wait_for", args{"host": "db.invalid", "port": port, "state": "stopped", "timeout": 0}).
		WantFailure("Timeout when waiting for db.invalid:" + port + " to stop.")
}

func TestAnswersThatBendTheGrammar(t *testing.T) {
	answers := map[string]string{
		"/twice":      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
		"/length":     "HTTP/1.1 200\nContent-Length: some\nno colon\n\nhi",
		"//a%zz":      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\nContent-Length: 2\r\nA: b\r\n c\r\n\r\nhi there",
		"/cookie":     "HTTP/1.1 302 Found\r\nSet-Cookie: a={\"b\":1}\r\nLocation: x/../\xc3\xa9 %\r\n\r\n",
		"/%C3%A9%20%": "HTTP/1.1 200 OK\r\n\r\n",
		"/cut":        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n",
		"/other":      "SSH-2.0\r\n",
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			request := textproto.NewReader(bufio.NewReader(conn))
			line, _ := request.ReadLine()
			header, _ := request.ReadMIMEHeader()
			fmt.Fprint(conn, answers[strings.Fields(line)[1]], header.Get("Cookie"))
			conn.Close()
		}
	}()
	h, _ := serve(t, nil)
	base := "http://" + listener.Addr().String()
	get := func(path string) *sdktest.Result {
		return h.Run("uri", args{"url": base + path, "return_content": true})
	}
	get("/twice").Want("content", "hi")
	get("/length").Want("content", "hi")
	get("//a%zz").Want("content", "hi").Want("a", "b c")
	get("/cookie").Want("content", `a={"b":1}`)
	get("/other").WantFailure(`Status code was -1 and not [200]: Request failed: <urlopen error the server does not speak HTTP: it said "SSH-2.0\r\n">`)
	h.Run("get_url", args{"url": base + "/cut", "dest": "a"}).WantFailure("failed to create temporary content file: unexpected EOF")
}

func TestHTTPSThroughAProxy(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	h, proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != "Basic YTpi" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	})
	authority := h.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	task := args{"url": "https://example.com/a", "ca_path": authority, "return_content": true}
	h.Env = append(h.Env, "no_proxy=", "https_proxy="+proxy)
	h.Run("uri", task).WantFailure("Status code was -1 and not [200]: Request failed: <urlopen error Tunnel connection failed: 407 Proxy Authentication Required>")
	h.Env = append(h.Env, "https_proxy="+strings.Replace(proxy, "//", "//a:b@", 1))
	h.Run("uri", task).Want("content", "example.com/a")
	task["url"] = "https://other.invalid/"
	if msg := h.Run("uri", task).Want("status", -1).Text("msg"); !strings.Contains(msg, "[SSL: CERTIFICATE_VERIFY_FAILED]") {
		t.Errorf("a certificate for another name gives %q", msg)
	}
}
