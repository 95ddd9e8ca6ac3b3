package shlex

import (
	"slices"
	"testing"
)

func FuzzSplit(f *testing.F) {
	f.Add(`a "b \" c" 'd'\ e ''`)
	f.Fuzz(func(t *testing.T, text string) {
		words, err := Split(text)
		if err != nil {
			return
		}
		if again, err := Split(Join(words)); err != nil || !slices.Equal(again, words) {
			t.Fatalf("%q came back as %q: %v", words, again, err)
		}
	})
}
