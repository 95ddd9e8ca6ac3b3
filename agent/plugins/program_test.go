package plugins

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/protocol/module"
)

func TestAProgramWithAnotherDigestIsNotStarted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, []byte("#!/bin/sh\ntouch $0.ran\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	pool := NewPool(Config{})
	defer pool.Close()
	_, err := pool.As("").Run(t.Context(), &module.Call{Module: "x", Program: &module.Program{Path: path, Digest: "00"}}, nil)
	if err == nil || !strings.HasSuffix(err.Error(), "but the release gives 00. Publish again") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(path + ".ran"); err == nil {
		t.Error("the program ran")
	}
}
