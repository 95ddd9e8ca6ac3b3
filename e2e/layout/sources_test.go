package layout

import (
	"slices"
	"testing"

	"krikri/internal/value"
	"krikri/modules"
	"krikri/modules/sdk"
	"krikri/protocol/catalog"
)

// srcOnHost lists the modules whose option src names something on the host itself.
var srcOnHost = []string{
	"ansible.builtin.fetch",
	"ansible.builtin.file",
	"ansible.builtin.slurp",
	"ansible.posix.mount",
}

// The publisher ships a module's source only if the catalog knows of it.
func TestTheCatalogKnowsEverySourceOfANativeModule(t *testing.T) {
	for _, m := range modules.All() {
		options, err := m.Options()
		if err != nil {
			t.Fatal(err)
		}
		byName := map[string]*sdk.Option{}
		for i, option := range options {
			byName[option.Name] = &options[i]
		}
		traits := catalog.Of(m.Name)
		takesSource := byName["remote_src"] != nil || byName["decrypt"] != nil
		if byName["src"] != nil && !slices.Contains(srcOnHost, m.Name) {
			takesSource = true
		}
		switch {
		case !takesSource && traits.Source == "":
		case traits.Source == "" || traits.SourceDir == "":
			t.Errorf("%s takes a source: give it a Source and a SourceDir in the catalog, or list it in srcOnHost", m.Name)
		case byName[traits.Source] == nil:
			t.Errorf("%s has no option %s", m.Name, traits.Source)
		default:
			remote := byName["remote_src"]
			want := catalog.AnswerOf(remote == nil || !value.Truth(remote.Default))
			if traits.SendsSource(catalog.Rendered(nil)) != want {
				t.Errorf("%s and the catalog disagree on where its source is by default", m.Name)
			}
		}
	}
}
