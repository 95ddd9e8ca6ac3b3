package actions_test

import (
	"testing"

	"krikri/e2e/inprocess"
	"krikri/internal/value"
)

func TestSynchronizeDropsTheQuotesAroundALocalPath(t *testing.T) {
	host := hostWith(t, `ansible.posix.synchronize: {src: a, dest: "'/srv/a copy'"}`, "-- files/a --\ntext\n")

	host.Run()

	if len(host.Calls) != 1 {
		t.Fatalf("the module was called %d times: %s", len(host.Calls), host.Failures())
	}
	dest, _ := host.Calls[0].Args.Get("dest")
	inprocess.Same(t, "dest", value.Text(dest), "/srv/a copy")
}
