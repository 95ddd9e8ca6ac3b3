package packages

import (
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
)

//go:embed testdata/key.asc
var sampleKey string

const sampleFingerprint = "5C26ECC5530CF953ADC6C4CECDBDAA56CF5B0753"

// sourcesHost has a server that stands in for Launchpad and a keyserver.
func sourcesHost(t *testing.T) (*sdktest.Harness, string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/~team/+archive/tools" {
			fmt.Fprintf(w, `{"signing_key_fingerprint": %q}`, sampleFingerprint)
		} else {
			fmt.Fprint(w, sampleKey)
		}
	}))
	t.Cleanup(server.Close)
	h := sdktest.New(t, aptKeyModule("."), aptRepositoryModule(".", launchpad{server.URL, server.URL}), deb822Module("."), yumRepositoryModule())
	h.Write("etc/apt/trusted.gpg.d/README", "")
	h.Write("etc/apt/sources.list.d/README", "")
	return h, server.URL
}

func TestAptKey(t *testing.T) {
	h, server := sourcesHost(t)
	h.Converge("apt_key", sdktest.Args{"url": server}).Want("fp", "CDBDAA56CF5B0753")
	h.Converge("apt_key", sdktest.Args{"id": "0xcf5b0753", "state": "absent"})
	h.Converge("apt_key", sdktest.Args{"id": sampleFingerprint, "keyserver": server, "keyring": "own.asc"})
	h.WantFile("own.asc", sampleKey)
	h.Run("apt_key", sdktest.Args{"id": "AAAAAAAA", "keyserver": server}).WantFailure("Key AAAAAAAA not found on keyserver " + server)
	h.WantFile("etc/apt/trusted.gpg", "")
}

func TestAptKeyCountsOnlyWhatAptReads(t *testing.T) {
	h, server := sourcesHost(t)
	key := sdktest.Args{"url": server}
	h.Write("etc/apt/trusted.gpg.d/armored.gpg", sampleKey)
	h.Write("etc/apt/trusted.gpg.d/my key.asc", sampleKey)
	h.Converge("apt_key", key)
	binary := h.Read("etc/apt/trusted.gpg")

	// The host is upgraded to Debian 13, whose apt ignores that file.
	h.Write("var/lib/dpkg/status", sampleStatus+"\nPackage: apt\nStatus: install ok installed\nArchitecture: amd64\nVersion: 3.0.3\n")
	h.Converge("apt_key", key)
	h.WantFile("etc/apt/trusted.gpg.d/apt-key.gpg", binary)
	h.Run("apt_key", sdktest.Args{"url": server, "keyring": "etc/apt/trusted.gpg"}).WantFailure("cannot add the key to /etc/apt/trusted.gpg: " +
		"this host's apt ignores that file; leave out keyring, or name a file in /etc/apt/trusted.gpg.d")
	h.Converge("apt_key", sdktest.Args{"id": sampleFingerprint, "state": "absent"})
	h.WantFile("etc/apt/trusted.gpg", "")
	if sdk.Exists("etc/apt/trusted.gpg.d/apt-key.gpg") {
		t.Error("the empty keyring is still there")
	}
}

func TestAptRepositoryKeepsOtherLines(t *testing.T) {
	h, _ := sourcesHost(t)
	h.Write("etc/apt/sources.list", "# note\n#deb  http://a s main\ndeb  http://b s main # why\n")
	h.Converge("apt_repository", sdktest.Args{"repo": "deb http://a s main", "update_cache": false})
	h.WantFile("etc/apt/sources.list", "# note\ndeb  http://a s main\ndeb  http://b s main # why\n")
	h.Converge("apt_repository", sdktest.Args{"repo": "ppa:team/tools", "codename": "noble", "update_cache": false})
	h.WantFile("etc/apt/sources.list.d/ppa_team_tools_noble.list", "deb https://ppa.launchpadcontent.net/team/tools/ubuntu noble main\n")
	h.Run("apt_key", sdktest.Args{"id": sampleFingerprint}).WantChanged(false)
}

func TestAptRepositoryUndoesWhatBreaksTheUpdate(t *testing.T) {
	h, _ := sourcesHost(t)
	h.Program("apt-get", "echo 'E: no Release file' >&2; exit 100")
	h.Run("apt_repository", sdktest.Args{"repo": "deb http://c s main", "update_cache_retries": 1}).
		WantFailure("Failed to update apt cache after 1 retries: E:no Release file")
	if sdk.Exists("etc/apt/sources.list.d/c.list") {
		t.Error("the source is still there")
	}
}

func TestDeb822(t *testing.T) {
	h, server := sourcesHost(t)
	h.Converge("deb822_repository", sdktest.Args{"name": "My_Repo 1.0", "uris": "file:/a", "by_hash": true, "signed_by": server})
	h.WantFile("etc/apt/sources.list.d/my-repo-10.sources",
		"By-Hash: yes\nX-Repolib-Name: My_Repo 1.0\nSigned-By: ./etc/apt/keyrings/my-repo-10.asc\nTypes: deb\nURIs: file:/a\n")
	h.WantFile("etc/apt/keyrings/my-repo-10.asc", sampleKey)
	h.Converge("deb822_repository", sdktest.Args{"name": "My_Repo 1.0", "state": "absent"})
}

func TestYumRepository(t *testing.T) {
	h, _ := sourcesHost(t)
	h.Write("b.repo", "[a]\nname=A\n")
	h.Converge("yum_repository", sdktest.Args{"name": "b", "description": "B", "baseurl": "x,y", "gpgcheck": true, "reposdir": "."})
	h.WantFile("b.repo", "[a]\nname = A\n\n[b]\nbaseurl = x\n\ty\ngpgcheck = 1\nname = B\n\n")
}

func FuzzParseKeys(f *testing.F) {
	packets, _ := dearmor(sampleKey)
	f.Add(packets)
	f.Add(packets[:len(packets)/2])
	f.Add([]byte(strings.ReplaceAll(sampleKey, "\n", "\r\n")))
	f.Fuzz(func(t *testing.T, data []byte) {
		keys, _ := parseKeys(data)
		for _, key := range keys {
			if again, err := parseKeys(armor(key.packets)); err != nil || !again[0].has(key.fingerprints[0]) {
				t.Errorf("the key %s does not survive armoring: %v", key.fingerprints[0], err)
			}
		}
	})
}
