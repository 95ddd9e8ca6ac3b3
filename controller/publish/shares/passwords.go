package shares

import (
	"os"

	"krikri/controller/compile"
	"krikri/controller/publish/needs"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
)

// makePasswords makes the password lookup's missing files in the project, so that
// every host and every later release gets the same ones. With no inventory, each host
// makes its own, as under ansible-pull.
func (b *Builder) makePasswords(allowed bool) error {
	if b.noInventory {
		return nil
	}
	for _, planned := range b.plays {
		for _, missing := range planned.Passwords {
			// An earlier task may have named the same file.
			if _, err := os.Stat(missing.Path); err == nil {
				continue
			}
			if !allowed {
				return missingPassword(missing.Origin, missing.Path)
			}
			if b.options.DryRun {
				noter{b}.note("the missing files of the password lookup would be made", missing.Origin)
			} else if err := makePassword(planned.Play, missing); err != nil {
				return err
			}
		}
	}
	return nil
}

func missingPassword(at diag.Pos, path string) error {
	return diag.Errorf(at, "cannot publish: the password file %s does not exist", path).
		WithHelp("Publish with --create-passwords to make it, and keep it there.")
}

// makePassword runs the lookup here, which writes its file.
func makePassword(p *compile.Play, missing needs.MissingPassword) error {
	inputs := value.NewDict().
		Set("term", value.Str(needs.Readable(missing.Term))).
		Set("options", missing.Options)
	lookup := value.Trusted("lookup('password', term, **options)", missing.Origin)
	if _, err := p.Engine.Context(jinja.Over(inputs, p.Static)).Expression(lookup); err != nil {
		return diag.Wrap(err, missing.Origin, "cannot make the password file %s", missing.Path)
	}
	return nil
}
