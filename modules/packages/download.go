package packages

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"krikri/internal/py/urllib"
	"krikri/modules/internal/web"
	"krikri/modules/sdk"
)

const keyLimit = 16 << 20

// smallFile holds up to keyLimit bytes.
type smallFile struct{ content bytes.Buffer }

func (f *smallFile) Write(data []byte) (int, error) {
	if f.content.Len()+len(data) > keyLimit {
		return 0, fmt.Errorf("it is larger than %d bytes", keyLimit)
	}
	return f.content.Write(data)
}

// download returns a small document, such as a key.
func download(t *sdk.Task, address string, verify bool) ([]byte, error) {
	var file smallFile
	err := web.Download(t, urllib.Get(address, verify), &file)
	return file.content.Bytes(), err
}

// downloadFile fetches a package into the task's own folder.
func downloadFile(t *sdk.Task, address string, verify bool) (string, error) {
	dir, err := t.TempDir()
	if err != nil {
		return "", err
	}
	name, _, _ := strings.Cut(address, "?")
	file, err := os.CreateTemp(dir, "download-*"+path.Ext(name))
	if err != nil {
		return "", err
	}
	if err := errors.Join(web.Download(t, urllib.Get(address, verify), file), file.Close()); err != nil {
		return "", sdk.Failf("Failure downloading %s, %v", address, err)
	}
	return file.Name(), nil
}
