package compile

import (
	"cmp"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Prompt is one question of vars_prompt.
type Prompt struct {
	Question         string
	Private, Confirm bool
}

func (p *Play) readPrompts() error {
	for _, entry := range play.AsList(get(p.keys, "vars_prompt")) {
		written, _ := entry.(*value.Dict)
		if !written.Has("name") {
			return parseError(p.Origin, "Invalid vars_prompt data structure, missing 'name' key")
		}
		for key := range written.Named() {
			if !slices.Contains([]string{"name", "prompt", "default", "private", "confirm", "encrypt", "salt_size", "salt", "unsafe"}, key) {
				return parseError(value.OriginOf(entry), "Invalid vars_prompt data structure, found unsupported key '%s'", key)
			}
		}
		rendered, err := p.renderer.Context(p.Static).Resolve(written)
		if err != nil {
			return diag.Wrap(err, value.OriginOf(entry), "Error processing keyword 'vars_prompt'.").Of(diag.Parse)
		}
		options, _ := rendered.(*value.Dict)
		if name := value.Text(get(options, "name")); !p.Extra.Has(name) {
			answer, err := p.ask(name, options, value.OriginOf(entry))
			if err != nil {
				return err
			}
			p.Vars.Set(name, answer)
		}
	}
	return nil
}

// ask returns the variable for one prompt. A private answer is a secret.
func (c *compiler) ask(name string, options *value.Dict, at diag.Pos) (value.Value, error) {
	flag := func(key string) bool {
		truth, _ := value.ParseBool(get(options, key))
		return truth
	}
	prompt := Prompt{Question: name, Private: flag("private") || !options.Has("private"), Confirm: flag("confirm")}
	if question, ok := options.Get("prompt"); ok {
		prompt.Question = value.Text(question)
	}
	fallback, hasDefault := options.Get("default")
	if hasDefault {
		prompt.Question += " [" + value.Text(fallback) + "]"
	}
	text, asked, err := c.Ask(prompt)
	if err != nil {
		return nil, err
	}
	if !asked {
		c.Warn(diag.Errorf(diag.Pos{}, "Not prompting as we are not in interactive mode"))
	}
	if hasDefault || !asked {
		text = cmp.Or(text, value.Text(fallback))
	}
	var answer value.Value = value.Trusted(text, at)
	if flag("unsafe") {
		answer = value.Str(text)
	}
	if value.Truth(get(options, "encrypt")) {
		inputs := value.NewDict().Set("salt", value.None).Set("salt_size", value.None)
		inputs.Update(options)
		inputs.Set("answer", value.Str(text))
		hash := value.Trusted("answer | password_hash(encrypt, salt=salt, salt_size=salt_size)", at)
		if answer, err = c.renderer.Context(jinja.Vars(inputs)).Expression(hash); err != nil {
			return nil, err
		}
	}
	if prompt.Private {
		answer = value.MarkSecret(answer)
	}
	return answer, nil
}
