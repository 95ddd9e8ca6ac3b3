package targets

import (
	"testing"

	"krikri/protocol/operator"
)

func TestWhichPlaybooksAreTheSame(t *testing.T) {
	loose := func(top, path string, outline ...uint32) *operator.Source {
		return &operator.Source{File: top + "/" + path, Top: top, Path: path, Outline: outline}
	}
	marked := func(top, path string, outline ...uint32) *operator.Source {
		source := loose(top, path, outline...)
		source.Marked = true
		return source
	}
	for name, c := range map[string]struct {
		a, b *operator.Source
		same bool
	}{
		"rewritten in place":          {loose("/p", "site.yml", 1), loose("/p", "site.yml", 2), true},
		"named from another folder":   {loose("/p", "a/site.yml", 1), loose("/p/a", "site.yml", 2), true},
		"two files of a project":      {loose("/p", "a/site.yml", 1), loose("/p", "b/site.yml", 1), false},
		"the same, from two folders":  {loose("/p/a", "site.yml", 1), loose("/p", "b/site.yml", 1), false},
		"two files of two clones":     {marked("/1", "a/site.yml", 1), marked("/2", "b/site.yml", 1), false},
		"a clone that has grown":      {marked("/1", "site.yml", 1, 2), marked("/2", "site.yml", 2, 3, 4, 5, 6), true},
		"a clone within its original": {marked("/p", "site.yml", 1), marked("/p/tmp/clone", "site.yml", 1), true},
		"a folder of a repository":    {marked("/1", "ansible/site.yml", 1), marked("/2", "site.yml", 1), true},
		"two repositories":            {marked("/1", "site.yml", 1, 2, 3), marked("/2", "site.yml", 3, 4, 5), false},
	} {
		if samePlaybook(c.a, c.b) != c.same || samePlaybook(c.b, c.a) != c.same {
			t.Errorf("%s: want %t", name, c.same)
		}
	}
}
