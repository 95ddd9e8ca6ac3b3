package shares

import (
	"os"

	"krikri/controller/publish/needs"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
)

// makePasswords makes the password lookup's missing files in the project, so that
// every host and every later release gets the same ones.
func (b *Builder) makePasswords(allowed bool) error {
	if b.everyone {
		return nil
	}
	for _, pl := range b.plays {
		for _, missing := range pl.Passwords {
			if _, err := os.Stat(missing.Path); err == nil {
				continue
			}
			if !allowed {
				return diag.Errorf(missing.Origin, "cannot publish: the password file %s does not exist", missing.Path).
					WithHelp("Publish with --create-passwords to make it in the project, and keep it there.")
			}
			if b.DryRun {
				b.note(missing.Origin, "the password file %s would be made", missing.Path)
				continue
			}
			inputs := value.NewDict().Set("term", value.Str(needs.Readable(missing.Term))).Set("options", missing.Options)
			lookup := value.Trusted("lookup('password', term, **options)", missing.Origin)
			if _, err := pl.Play.Engine.Context(jinja.Over(inputs, pl.Play.Static)).Expression(lookup); err != nil {
				return diag.Wrap(err, missing.Origin, "cannot make the password file %s", missing.Path)
			}
		}
	}
	return nil
}
