package jinja

import (
	"fmt"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

const removedIn223 = " This feature will be removed from ansible-core version 2.23."

// Condition evaluates one entry of when, until, that, changed_when or failed_when.
func (c *Context) Condition(stored value.Value) (bool, error) {
	stored, secret := value.Reveal(stored)
	if secret {
		c.NoteSecret(stored)
	}
	switch v := stored.(type) {
	case value.Bool:
		return bool(v), nil
	case nil, value.NoneType:
		return true, nil
	case value.Unavailable:
		return false, v.Err
	case value.String:
		return c.textCondition(v)
	}
	return value.Truth(stored), c.broken(stored, "Conditional expressions must be strings.", "Conditionals must have a boolean result.")
}

func (c *Context) textCondition(text value.String) (bool, error) {
	written := text
	text.Text = strings.TrimSpace(text.Text)
	var result value.Value
	var err error
	if isWholeTemplate(text.Text) {
		if text.Origin == nil {
			return false, untrusted(text)
		}
		if result, err = c.Resolve(text); err != nil {
			return false, conditionError(err, written)
		}
		// A template that yields text has yielded the expression to evaluate.
		if inner, ok := result.(value.String); ok {
			text, result = value.String{Text: strings.TrimSpace(inner.Text), Origin: inner.Origin}, nil
		} else {
			c.engine.warn(about(written, "Conditionals should not be surrounded by templating delimiters such as {{ }} or {% %}."+removedIn223), true)
		}
	}
	switch {
	case result != nil:
	case text.Text == "":
		return true, c.broken(text, "Empty conditional expressions are not allowed.", "Empty conditional expression was evaluated as True.")
	case text.Origin == nil:
		refusal := untrusted(text)
		refusal.Origin = value.OriginOf(written)
		return false, refusal
	default:
		if result, err = c.expression(text, true, nil); err != nil {
			return false, conditionError(err, text)
		}
	}
	if truth, ok := result.(value.Bool); ok {
		return bool(truth), nil
	}
	truth, from := value.Truth(result), value.OriginOf(result)
	if from.IsZero() && !value.IsNone(result) {
		from = c.numberOrigin(text)
	}
	msg := fmt.Sprintf("Conditional result (%s) was derived from value of type '%s' at '%s'. Conditionals must have a boolean result.",
		value.Text(value.Bool(truth)), result.Type(), from)
	return truth, c.broken(text, msg, msg)
}

// numberOrigin returns where the value of a conditional came from, if the value
// does not say. A number carries no origin, so one that a variable holds is taken
// to stand after the variable's name, a colon and a space.
func (c *Context) numberOrigin(text value.String) diag.Pos {
	stored, _ := c.scope.Lookup(text.Text)
	if _, isNumber := py.AsFloat(stored); isNumber {
		if keyed, ok := c.scope.(interface{ Key(string) value.Value }); ok {
			if at := value.OriginOf(keyed.Key(text.Text)); at.Col > 0 {
				at.Col += len(text.Text + ": ")
				return at
			}
		}
	}
	return value.OriginOf(text)
}

func isWholeTemplate(text string) bool {
	return (strings.HasPrefix(text, "{{") || strings.HasPrefix(text, "{%") || strings.HasPrefix(text, "{#")) &&
		(strings.HasSuffix(text, "}}") || strings.HasSuffix(text, "%}") || strings.HasSuffix(text, "#}"))
}

func about(subject value.Value, msg string) *diag.Error {
	return &diag.Error{Msg: msg, Origin: value.OriginOf(subject), Subject: value.Text(subject)}
}

func conditionError(err error, text value.String) error {
	if !diag.Is(err, diag.Undefined) {
		return err
	}
	wrapped := about(text, "Error while evaluating conditional.").Of(diag.Undefined)
	wrapped.Cause = diag.From(err)
	return wrapped
}

// broken refuses a conditional, or warns of it if such ones are allowed.
func (c *Context) broken(subject value.Value, refusal, warning string) error {
	if !c.engine.config.AllowBrokenConditionals {
		return about(subject, refusal).WithHelp("Broken conditionals can be temporarily allowed with the `ALLOW_BROKEN_CONDITIONALS` configuration option.")
	}
	c.engine.warn(about(subject, warning+removedIn223).
		WithHelp("Broken conditionals are currently allowed because the `ALLOW_BROKEN_CONDITIONALS` configuration option is enabled."), true)
	return nil
}
