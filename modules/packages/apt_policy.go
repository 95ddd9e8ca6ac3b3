package packages

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"krikri/modules/sdk"
)

// policyFile is the path of policy-rc.d. The stand-in carries a mark and the
// original waits beside it, so a later run mends what a killed one left.
type policyFile string

const policyHead = "#!/bin/sh\n# Stands in while Krikri's apt module runs.\n"

func (f policyFile) saved() string { return string(f) + ".krikri-saved" }

func (f policyFile) replace(t *sdk.Task, code int) error {
	if err := os.Rename(string(f), f.saved()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return t.WriteFile(string(f), strings.NewReader(fmt.Sprintf("%sexit %d\n", policyHead, code)), sdk.Write{Attrs: &sdk.FileAttrs{Mode: sdk.Str("0755")}})
}

func (f policyFile) restore() error {
	if _, err := os.Lstat(f.saved()); err == nil {
		return os.Rename(f.saved(), string(f))
	}
	if text, _ := os.ReadFile(string(f)); strings.HasPrefix(string(text), policyHead) {
		return os.Remove(string(f))
	}
	return nil
}
