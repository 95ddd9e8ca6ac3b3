package network

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh/knownhosts"

	"krikri/modules/sdk"
)

type knownHostsParams struct {
	Name     string  `arg:"name,required" aliases:"host" doc:"The host, as [host]:port if its port is not 22."`
	Key      *string `arg:"key" doc:"The host's line, as ssh-keyscan prints it. Without one, absent removes all of the host's keys."`
	Path     string  `arg:"path,path" default:"~/.ssh/known_hosts" doc:"The file to edit."`
	HashHost bool    `arg:"hash_host" default:"false" doc:"Write the host's name hashed."`
	State    string  `arg:"state" default:"present" choices:"absent,present" doc:"Whether the key must be there."`
}

func knownHostsModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.known_hosts", Doc: "Adds or removes an SSH host key.", Check: true, Diff: true}, knownHosts)
}

// hostKey is a line of a known_hosts file.
type hostKey struct{ marker, hosts, kind, key string }

func parseHostKey(line string) (k hostKey) {
	fields := strings.Fields(line)
	if len(fields) > 0 && fields[0][0] == '@' {
		k.marker, fields = fields[0], fields[1:]
	}
	if len(fields) >= 3 && fields[0][0] != '#' {
		k.hosts, k.kind, k.key = fields[0], fields[1], fields[2]
	}
	return k
}

func (k hostKey) isHashed() bool { return strings.HasPrefix(k.hosts, "|") }

func (k hostKey) isFor(host string) (matches bool) {
	if parts := strings.Split(k.hosts, "|"); len(parts) == 4 {
		salt, _ := base64.StdEncoding.DecodeString(parts[2])
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(host))
		return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == parts[3]
	}
	for pattern := range strings.SplitSeq(strings.ToLower(k.hosts), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if pattern != "" && sdk.MatchName(strings.ReplaceAll(pattern, "[", "[[]"), host) {
			if matches = !negated; negated {
				break
			}
		}
	}
	return matches
}

func knownHosts(t *sdk.Task, p *knownHostsParams) (*sdk.Result, error) {
	host, given := strings.ToLower(p.Name), slices.Collect(strings.Lines(strings.TrimSpace(sdk.Or(p.Key, ""))))
	at := slices.IndexFunc(given, func(line string) bool { return parseHostKey(line).isFor(host) })
	switch {
	case len(given) == 0 && p.State == "present":
		return nil, sdk.Failf("No key specified when adding a host")
	case len(given) > 0 && strings.Contains(host, ","):
		return nil, sdk.Failf("Comma separated list of names is not supported. Please pass a single name to lookup in the known_hosts file.")
	case len(given) > 0 && at < 0:
		return nil, sdk.Failf("Host parameter does not match hashed host field in supplied key")
	}
	content, err := sdk.ReadFile(p.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, sdk.Failf("Failed to read %s: %s", p.Path, sdk.OSErrorText(err))
	}
	lines := slices.Collect(strings.Lines(string(content)))
	if len(given) == 0 {
		lines = slices.DeleteFunc(lines, func(line string) bool { return parseHostKey(line).marker == "" && parseHostKey(line).isFor(host) })
	} else {
		lines = p.edit(lines, host, parseHostKey(given[at]), given)
	}
	after := strings.Join(lines, "")
	r := sdk.Changed(after != string(content)).Set("diff", sdk.TextDiff(sdk.Pick(err == nil, p.Path, "/dev/null"), string(content), p.Path, after))
	if t.Check {
		return r, nil
	}
	r.Update(sdk.DictOf("name", p.Name, "key", p.Key, "path", p.Path, "hash_host", p.HashHost, "state", p.State))
	if !r.Changed {
		return r, nil
	}
	return r, t.WriteFile(sdk.RealPath(p.Path), strings.NewReader(after), sdk.Write{})
}

// edit drops the host's other key of the same kind, since it can have only one.
func (p *knownHostsParams) edit(lines []string, host string, wanted hostKey, given []string) []string {
	at := slices.IndexFunc(lines, func(line string) bool {
		k := parseHostKey(line)
		sameSpelling := k.hosts == wanted.hosts
		if p.HashHost || wanted.isHashed() {
			sameSpelling = k.isHashed()
		}
		return k.isFor(host) && k.marker == wanted.marker && k.key == wanted.key && sameSpelling
	})
	if at >= 0 && p.State == "present" {
		return lines
	}
	if at < 0 && wanted.marker == "" {
		at = slices.IndexFunc(lines, func(line string) bool {
			k := parseHostKey(line)
			return k.isFor(host) && k.marker == "" && k.kind == wanted.kind
		})
	}
	if at >= 0 {
		lines = slices.Delete(lines, at, at+1)
	}
	if p.State == "absent" {
		return lines
	}
	if len(lines) > 0 && !strings.HasSuffix(lines[len(lines)-1], "\n") {
		lines = append(lines, "\n")
	}
	for _, line := range given {
		if k := parseHostKey(line); p.HashHost && k.isFor(host) {
			line = strings.Replace(line, k.hosts, knownhosts.HashHostname(host), 1)
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, strings.TrimSuffix(line, "\n")+"\n")
		}
	}
	return lines
}
