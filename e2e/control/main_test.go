package control

import (
	"testing"

	"krikri/e2e/rig"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }
