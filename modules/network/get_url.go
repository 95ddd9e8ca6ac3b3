package network

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"encoding/hex"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"krikri/internal/py/urllib"
	"krikri/modules/internal/web"
	"krikri/modules/sdk"
)

type getURLParams struct {
	URL      string    `arg:"url,required" doc:"What to download: an http, https, ftp or file URL."`
	Dest     string    `arg:"dest,required,path" doc:"The file to write, or a directory to write it in under the server's name for it."`
	Checksum string    `arg:"checksum" default:"" doc:"ALGORITHM:HEX that the file must have, or ALGORITHM:URL of a list of sums. A file that has it is not downloaded."`
	Backup   bool      `arg:"backup" default:"false" doc:"Keep a dated copy of a file that is replaced."`
	Timeout  int       `arg:"timeout" default:"10" doc:"Seconds that the server may stay silent."`
	Headers  *sdk.Dict `arg:"headers" doc:"Further headers."`
	TmpDest  string    `arg:"tmp_dest,path" doc:"The directory to download in."`
	User     string    `arg:"url_username" aliases:"username" doc:"The user for basic or digest authentication."`
	Password string    `arg:"url_password,nolog" aliases:"password" doc:"That user's password."`
	urllib.Options
	sdk.FileAttrs
}

func getURLModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.get_url", Check: true,
		Doc: "Downloads a file. In check mode it only asks whether the file is there to be had.",
	}, getURL)
}

// download is one run of get_url.
type download struct {
	*sdk.Task
	*getURLParams
	algorithm, sum string
	result         *sdk.Result
}

func getURL(t *sdk.Task, p *getURLParams) (*sdk.Result, error) {
	d := &download{Task: t, getURLParams: p, result: new(sdk.Result).Update(sdk.DictOf(
		"checksum_dest", nil, "checksum_src", nil, "dest", p.Dest, "elapsed", 0, "url", p.URL))}
	if err := d.readChecksum(); err != nil {
		return nil, err
	}
	request := d.request(p.URL)
	if existing, err := os.Stat(p.Dest); err == nil && !existing.IsDir() {
		request.ModifiedSince = existing.ModTime()
		if d.sum != "" && !p.Force {
			if sum, err := sdk.Checksum(p.Dest, d.algorithm); err != nil {
				return nil, err
			} else if sum == d.sum {
				changed, err := t.ApplyAttrs(p.Dest, &p.FileAttrs, nil)
				d.result.Changed = changed
				return d.result.Msgf("file already exists%s", sdk.Pick(changed, " but file attributes changed", "")), err
			}
			request.Force = true
		}
	}
	if t.Check {
		request.Method = http.MethodHead
	}
	start := time.Now()
	response, err := web.Do(t, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.Status != 0 && response.Status != http.StatusOK {
		return refusal(response, p.URL, p.Dest, start)
	}
	d.result.Set("elapsed", elapsed(start)).Set("msg", response.Msg)
	return d.result, d.save(response)
}

func elapsed(start time.Time) int { return int(time.Since(start).Seconds()) }

func refusal(response *urllib.Response, address, dest string, start time.Time) (*sdk.Result, error) {
	r := new(sdk.Result).Set("url", address).Set("dest", dest).Set("elapsed", elapsed(start))
	switch response.Status {
	case http.StatusNotModified:
		return r.Set("msg", response.Msg).Set("status_code", response.Status), nil
	case -1:
		return nil, r.Failf("%s", response.Msg)
	}
	return nil, r.Set("status_code", response.Status).Set("response", response.Msg).Failf("Request failed")
}

func (d *download) request(address string) urllib.Request {
	return urllib.Request{
		Options: d.Options, Method: http.MethodGet, URL: address, Header: headerOf(d.Headers),
		User: d.User, Password: d.Password, Timeout: time.Duration(d.Timeout) * time.Second,
	}
}

func headerOf(given *sdk.Dict) http.Header {
	header := http.Header{}
	for name, v := range given.Named() {
		header.Set(name, sdk.Text(v))
	}
	return header
}

// nameInURL returns the last part of a URL's path, as it is written.
func nameInURL(address string) string {
	name := ""
	if parsed, err := urllib.Parse(address); err == nil {
		_, name = filepath.Split(parsed.Path)
	}
	return sdk.Pick(strings.Trim(name, ".") == "", "index.html", name)
}

// pathFor returns dest, or a file in it that the response names.
func pathFor(dest string, response *urllib.Response) string {
	if !sdk.IsDir(dest) {
		return dest
	}
	_, params := urllib.ParseHeader(response.Header.Get("Content-Disposition"))
	name := filepath.Base(params["filename"])
	if strings.Trim(name, "./") == "" {
		name = nameInURL(response.URL)
	}
	return strings.TrimSuffix(dest, "/") + "/" + name
}

func (d *download) readChecksum() error {
	if d.Checksum == "" {
		return nil
	}
	var found bool
	if d.algorithm, d.sum, found = strings.Cut(d.Checksum, ":"); !found {
		return d.result.Failf("The checksum parameter has to be in format <algorithm>:<checksum>")
	}
	if strings.Contains(d.sum, "://") {
		if err := d.lookUpSum(d.sum); err != nil {
			return err
		}
	}
	d.sum = strings.ToLower(strings.Join(strings.FieldsFunc(d.sum, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}), ""))
	if d.sum == "" || strings.Trim(d.sum, "0123456789abcdef") != "" {
		return d.result.Failf("The checksum format is invalid")
	}
	if sdk.NewHash(d.algorithm) == nil {
		return sdk.Failf("Could not hash file '%s' with algorithm '%s'. Available algorithms: %s", d.Dest, d.algorithm, sdk.HashNames)
	}
	return nil
}

// lookUpSum reads a list in the format of sha256sum or of its --tag, or a lone sum.
func (d *download) lookUpSum(address string) error {
	const maxList = 64 << 20
	start := time.Now()
	response, err := web.Do(d.Task, d.request(address))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !response.OK() {
		_, err := refusal(response, address, d.Dest, start)
		return cmp.Or[error](err, sdk.Failf("Request failed"))
	}
	list, err := io.ReadAll(io.LimitReader(response.Body, maxList))
	if err != nil {
		return sdk.Failf("cannot read the checksums at %q: %v", address, err)
	}
	if words := strings.Fields(string(list)); len(words) == 1 {
		d.sum = words[0]
		return nil
	}
	name := nameInURL(d.URL)
	for line := range strings.Lines(string(list)) {
		line = strings.TrimSpace(line)
		if sum, listed, _ := strings.Cut(line, " "); strings.TrimLeft(listed, " *./") == strings.TrimLeft(name, ".") {
			d.sum = sum
			return nil
		} else if _, sum, tagged := strings.Cut(line, " ("+name+") = "); tagged {
			d.sum = sum
			return nil
		}
	}
	return sdk.Failf("Unable to find a checksum for file '%s' in '%s'", name, address)
}

// receive takes the whole body into a file that has no name.
func (d *download) receive(body io.Reader, digests ...io.Writer) (*os.File, error) {
	dir := d.TmpDest
	var err error
	switch {
	case dir == "":
		dir, err = d.TempDir()
	case !sdk.Exists(dir):
		err = sdk.Failf("%s directory does not exist.", dir).With("elapsed", 0)
	case !sdk.IsDir(dir):
		err = sdk.Failf("%s is a file but should be a directory.", dir).With("elapsed", 0)
	}
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "tmp")
	if err != nil {
		return nil, err
	}
	os.Remove(file.Name())
	if _, err := io.Copy(io.MultiWriter(append(digests, file)...), body); err != nil {
		file.Close()
		return nil, sdk.Failf("failed to create temporary content file: %s", sdk.OSErrorText(err))
	}
	_, err = file.Seek(0, io.SeekStart)
	return file, err
}

func (d *download) save(response *urllib.Response) error {
	sha, md, wanted := sha1.New(), md5.New(), sdk.NewHash(cmp.Or(d.algorithm, "md5"))
	file, err := d.receive(response.Body, sha, md, wanted)
	if err != nil {
		return err
	}
	defer file.Close()
	dest, r, had := pathFor(d.Dest, response), d.result, ""
	r.Set("dest", dest).Set("src", file.Name()).Set("checksum_src", hex.EncodeToString(sha.Sum(nil)))
	switch dir := filepath.Dir(dest); {
	case sdk.Exists(dest):
		if had, err = sdk.Checksum(dest, "sha1"); err != nil {
			return r.Failf("Destination %s is not readable", dest)
		}
		r.Set("checksum_dest", had)
	case !sdk.Exists(dir):
		return r.Failf("Destination %s does not exist", dir)
	case unix.Access(dir, unix.W_OK) != nil:
		return r.Failf("Destination %s is not writable", dir)
	}
	if r.Changed = had != hex.EncodeToString(sha.Sum(nil)); d.Check {
		return nil
	}
	if got := hex.EncodeToString(wanted.Sum(nil)); d.sum != "" && got != d.sum {
		r.Changed = false
		return r.Failf("The checksum for %s did not match %s; it was %s.", file.Name(), d.sum, got)
	}
	if r.Changed {
		if err := d.replace(dest, file); err != nil {
			return err
		}
	}
	adjusted, err := d.ApplyAttrs(dest, &d.FileAttrs, nil)
	r.Changed = r.Changed || adjusted
	r.Set("md5sum", hex.EncodeToString(md.Sum(nil))).Set("status_code", sdk.Pick[any](response.Status == 0, nil, response.Status))
	return err
}

func (d *download) replace(dest string, content io.Reader) error {
	if err := d.BackupIf(d.getURLParams.Backup, dest, d.result); err != nil {
		return err
	}
	return d.WriteFile(dest, content, sdk.Write{Attrs: &d.FileAttrs})
}
