package cycle

import (
	"os"
	"path/filepath"
	"testing"

	"krikri/internal/system/reserve"
)

func TestHalfOfTheReserveWaitsForANewRelease(t *testing.T) {
	dir := t.TempDir()
	want := func(when string, pieces int) {
		t.Helper()
		if held, _ := os.ReadDir(filepath.Join(dir, reserve.Name)); len(held) != pieces {
			t.Fatalf("%s it has %d pieces, want %d", when, len(held), pieces)
		}
	}
	openRoom(dir).close()
	want("at first", reserve.Pieces)

	// This loan is never taken back, as when another program has taken the room.
	routine := openRoom(dir)
	if !routine.lend() || routine.lend() {
		t.Error("an ordinary run must get one loan")
	}
	want("after an ordinary run", keptFromRoutine)

	cure := openRoom(dir)
	cure.admitNewRelease()
	cure.lend()
	want("after a new release's first loan", keptFromNewAtFirst)
	cure.lend()
	want("while a new release runs", 0)
	cure.close()
	want("once there is room again", reserve.Pieces)
}
