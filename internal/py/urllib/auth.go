package urllib

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"net/url"
	"regexp"
	"strings"
)

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// authorization answers the strongest challenge that it can, or returns "".
func authorization(challenges []string, r Request, target *url.URL) (proof string) {
	for _, challenge := range challenges {
		if scheme, rest, _ := strings.Cut(challenge, " "); strings.EqualFold(scheme, "digest") {
			if proof := digest(rest, r, requestTarget(target)); proof != "" {
				return proof
			}
		} else if strings.Contains(strings.ToLower(challenge), "basic") {
			proof = basic(r.User, r.Password)
		}
	}
	return proof
}

// digest answers a challenge of RFC 7616.
func digest(challenge string, r Request, uri string) string {
	fields := map[string]string{}
	for _, m := range regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^,\s]*))`).FindAllStringSubmatch(challenge, -1) {
		fields[strings.ToLower(m[1])] = m[2] + m[3]
	}
	algorithm := cmp.Or(fields["algorithm"], "MD5")
	newHash := map[string]func() hash.Hash{"MD5": md5.New, "SHA": sha1.New, "SHA1": sha1.New, "SHA256": sha256.New, "SHA512": sha512.New}
	name := strings.ToUpper(strings.ReplaceAll(algorithm, "-", ""))
	if newHash[name] == nil {
		return ""
	}
	sum := func(parts ...string) string {
		h := newHash[name]()
		h.Write([]byte(strings.Join(parts, ":")))
		return hex.EncodeToString(h.Sum(nil))
	}
	proof := fmt.Sprintf(`Digest username=%q, realm=%q, nonce=%q, uri=%q, algorithm=%s`, r.User, fields["realm"], fields["nonce"], uri, algorithm)
	nonce := fields["nonce"]
	if fields["qop"] != "" {
		own := rand.Text()
		nonce += ":00000001:" + own + ":auth"
		proof += fmt.Sprintf(`, qop=auth, nc=00000001, cnonce=%q`, own)
	}
	if fields["opaque"] != "" {
		proof += fmt.Sprintf(`, opaque=%q`, fields["opaque"])
	}
	return proof + fmt.Sprintf(`, response=%q`, sum(sum(r.User, fields["realm"], r.Password), nonce, sum(r.Method, uri)))
}

// netrc returns the login for a host, or else the file's default one.
func netrc(env Environment, host string) (user, password string) {
	content, _ := env.ReadFile(cmp.Or(env.getenv("NETRC"), env.ExpandUser("~/.netrc")))
	var words []string
	for line := range strings.Lines(string(content)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	applies := false
	for i := 0; i+1 < len(words); i++ {
		switch key, text := words[i], strings.Trim(words[i+1], `"`); {
		case (key == "machine" || key == "default") && applies:
			return user, password
		case key == "default":
			applies = true
			continue
		case key == "machine":
			applies = text == host
		case key == "login" && applies:
			user = text
		case key == "password" && applies:
			password = text
		}
		i++
	}
	return user, password
}
