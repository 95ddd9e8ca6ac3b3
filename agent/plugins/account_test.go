package plugins

import (
	"fmt"
	"testing"
)

func TestADirectoryWithNoVerdictIsNoMissingUser(t *testing.T) {
	for script, want := range map[string]string{
		"exit 2":     "<nil>",
		"kill -9 $$": "sh was killed. Check the host's directory service",
	} {
		if _, err := askDirectory(t.Context(), "sh", "-c", script); fmt.Sprint(err) != want {
			t.Errorf("%s gives %v", script, err)
		}
	}
}
