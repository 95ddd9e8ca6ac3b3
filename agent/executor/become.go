package executor

import (
	"krikri/internal/value"
	"krikri/protocol/play"
)

// chooseUser works out as whom the task's modules run.
func (c *connection) chooseUser(settings *connectionSettings) error {
	login := settings.keyword(play.RemoteUser)
	become := settings.keyword(play.Become)
	becomeUser := settings.keyword(play.BecomeUser)
	if settings.err != nil {
		return settings.err
	}
	becomes, isBool := value.ParseBool(value.Str(become))
	switch {
	case become != "" && !isBool:
		return conversionError(play.Become, value.Str(become), settings.eval.task.Origin, "bool")
	case becomes && becomeUser == "":
		c.user = "root"
	case becomes:
		c.user = becomeUser
	case !c.local:
		c.user = login
	}
	return nil
}
