package gate

import (
	"crypto/sha256"
	"fmt"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// include_vars stores templates, which each host renders for itself. No host renders text
// that another has sent. So a template crosses as an error that holds the digest of its
// text, and the receiver puts the same text from its own release in that place.

func digestOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// withoutTemplates returns variables with an error in the place of each template.
func withoutTemplates(variables *value.Dict) *value.Dict {
	if !value.HasTemplate(variables) {
		return variables
	}
	replaced, _ := value.Rewrite(variables, func(v value.Value, _ []value.Value) value.Value {
		text, isText := v.(value.String)
		if !isText || !text.IsTemplate() {
			return v
		}
		err := diag.Errorf(diag.Pos{}, "cannot render a template that another host has loaded with include_vars: this host's release does not hold it").
			WithHelp("Let each host run include_vars for itself.").Of(diag.Withheld)
		err.Subject = digestOf(text.Text)
		return value.Unavailable{Err: err}
	}).(*value.Dict)
	return replaced
}

// RestoreTemplates returns included variables with each template that AsData has taken
// out, if one of some files of variables has the same text in the same place.
func RestoreTemplates(included *value.Dict, files func() []*value.Dict) *value.Dict {
	isError := func(v value.Value) bool {
		_, is := v.(value.Unavailable)
		return is
	}
	if !value.Contains(included, isError) {
		return included
	}
	own := files()
	restored, _ := value.Rewrite(included, func(v value.Value, path []value.Value) value.Value {
		missing, isMissing := v.(value.Unavailable)
		if !isMissing {
			return v
		}
		for _, file := range own {
			// The option name of include_vars makes one variable of a whole file.
			for _, within := range [][]value.Value{path, path[1:]} {
				text, isText := value.Within(file, within).(value.String)
				if isText && text.IsTemplate() && digestOf(text.Text) == missing.Err.Subject {
					return text
				}
			}
		}
		return v
	}).(*value.Dict)
	return restored
}
