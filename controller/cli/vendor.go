package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"krikri/internal/terminal/command"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// vendored is the downloads that go into a release.
type vendored struct {
	files     map[string]string // by URL
	temporary []string
}

func (v *vendored) remove() {
	for _, path := range v.temporary {
		_ = os.Remove(path)
	}
}

// collect takes each --vendor URL[=FILE], and downloads those that name no file.
func (v *vendored) collect(cmd *cobra.Command) error {
	v.files = map[string]string{}
	for _, spec := range listFlag(cmd, "vendor") {
		address := spec
		file := ""
		// In a query, "=" starts a file's name only if there is such a file.
		if at := strings.LastIndexByte(spec, '='); at >= 0 {
			info, err := os.Stat(spec[at+1:])
			if err == nil && info.Mode().IsRegular() {
				address = spec[:at]
				file = spec[at+1:]
			} else if !strings.Contains(spec[:at], "?") {
				return command.Usage(cmd, "cannot --vendor %q: it is not a file", spec[at+1:])
			}
		}
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" || parsed.Scheme == "" {
			return command.Usage(cmd, "cannot --vendor %q: give the URL as the task has it, with =FILE after it to use a copy that you have", address)
		}
		if file == "" {
			if file, err = v.download(cmd.Context(), address); err != nil {
				return fmt.Errorf("cannot --vendor %s: %w; download it yourself, and give URL=FILE", parsed.Redacted(), err)
			}
		}
		v.files[address] = file
	}
	return nil
}

func (v *vendored) download(ctx context.Context, address string) (path string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Transport: api.NewTransport(nil, api.Patience)}).Do(request)
	if err != nil {
		return "", errors.Unwrap(err) // which leaves out the URL
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the server answered %q", response.Status)
	}
	file, err := os.CreateTemp("", "krikri-vendor-")
	if err != nil {
		return "", err
	}
	v.temporary = append(v.temporary, file.Name())
	// One byte over the limit is enough for the publisher to refuse the file.
	_, err = io.Copy(file, io.LimitReader(response.Body, release.MaxBlob+1))
	return file.Name(), errors.Join(err, file.Close())
}
