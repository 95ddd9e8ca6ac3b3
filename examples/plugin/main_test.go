package main

import (
	"testing"

	"krikri/modules/sdk/sdktest"
)

func TestGreet(t *testing.T) {
	h := sdktest.New(t, greetModule())
	h.Converge("greet", sdktest.Args{"path": "a", "word": "bye", "mode": "0600"})
	h.WantFile("a", "bye")
	h.WantMode("a", "0600")
}
