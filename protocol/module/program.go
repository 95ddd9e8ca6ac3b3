package module

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// programExt, with an architecture as Go names it, ends the name of a plugin's binary.
const programExt = ".krikri-"

// Program is a third party's plugin.
type Program struct {
	Path string
	// Digest is what the file must have. It is empty for a file of this machine's own.
	Digest string
}

// ProgramStem returns a plugin binary's path up to its architecture. ok is false for any other file.
func ProgramStem(path string) (stem string, ok bool) {
	ext := filepath.Ext(path)
	return strings.TrimSuffix(path, ext) + programExt, strings.HasPrefix(ext, programExt)
}

// DigestOf returns a file's SHA-256, in hexadecimal.
func DigestOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}
