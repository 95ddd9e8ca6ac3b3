package jinja_test

import (
	"path/filepath"
	"strconv"
	"testing"

	"krikri/internal/jinja"
	"krikri/internal/value"
)

const benchVars = `{a: {b: x}, n: 7, path: "{{ root }}/etc", root: /srv}`

func BenchmarkResolve(b *testing.B) {
	for _, c := range []struct{ name, template string }{
		{"plain", "no template here"}, {"variable", "{{ n }}"}, {"default", "{{ a.b | default('x') }}"},
		{"undefined", "{{ a.c | default('x') }}"}, {"nested", "{{ path }}/{{ a.b }}.conf"},
	} {
		b.Run(c.name, func(b *testing.B) {
			context, template := newEngine().Context(jinja.Vars(load(b, benchVars))), value.Value(trusted(c.template))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := context.Resolve(template); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkCondition(b *testing.B) {
	context, condition := newEngine().Context(jinja.Vars(load(b, benchVars))), value.Value(trusted("a.b == 'x' and n > 3"))
	b.ReportAllocs()
	for b.Loop() {
		if truth, err := context.Condition(condition); !truth {
			b.Fatal(err)
		}
	}
}

func BenchmarkFirstUse(b *testing.B) {
	vars := jinja.Vars(load(b, benchVars))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := jinja.New(jinja.Config{}).Context(vars).Resolve(trusted("{{ a.b | default('x') }}")); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFileOf1000Users(b *testing.B) {
	users := value.NewList()
	for i := range 1000 {
		users.Append(value.NewDict().Set("name", value.Str("u"+strconv.Itoa(i))).Set("uid", value.Int(i)).Set("groups", value.Strings([]string{"a", "b"})))
	}
	dir := writeFiles(b, map[string]string{"t": "{% for u in users | sort(attribute='name') if u.uid is even %}\n" +
		"{{ loop.index }} {{ u.name | upper }}:{{ u.groups | join(',') }}:{{ u.shell | default('/bin/sh') }}\n{% endfor %}\n"})
	context := newEngine().Context(jinja.Vars(value.NewDict().Set("users", users)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := context.File(filepath.Join(dir, "t"), nil, nil, nil); err != nil {
			b.Fatal(err)
		}
	}
}
