package executor

import (
	"cmp"
	"fmt"

	"krikri/internal/value"
	"krikri/protocol/play"
)

// A task fails if one of these keywords has no valid value, also where nothing would use it.
var (
	checkedFlags   = []play.Keyword{play.NoLog, play.AnyErrorsFatal, play.DelegateFacts, play.IgnoreUnreachable, play.RunOnce}
	checkedNumbers = []play.Keyword{play.Poll, play.Port, play.Throttle}
)

// maxTimeout is the most seconds that the keyword timeout may give.
const maxTimeout = 100_000_000

// checkKeywords returns the result of a task that has an invalid keyword, or nil.
func checkKeywords(eval *evaluation) *result {
	if _, err := eval.flag(play.IgnoreErrors, false); err != nil {
		// Ansible does not run such a task, and takes the keyword for true.
		r := raised(eval.task, err)
		r.Ignored = true
		return r
	}
	if err := cmp.Or(checkConversions(eval), checkTags(eval)); err != nil {
		return raised(eval.task, err)
	}
	return nil
}

func checkConversions(eval *evaluation) error {
	for _, name := range checkedFlags {
		if _, err := eval.flag(name, false); err != nil {
			return err
		}
	}
	for _, name := range checkedNumbers {
		if _, isNumber := eval.nearest(name).(value.Int); isNumber {
			continue
		}
		if _, err := eval.number(name, 0); err != nil {
			return err
		}
	}
	seconds, err := eval.number(play.Timeout, 0)
	if seconds < 0 || seconds > maxTimeout {
		return fmt.Errorf("Timeout %d is invalid, it must be between 0 and %d.", seconds, maxTimeout)
	}
	return err
}

func checkTags(eval *evaluation) error {
	for _, tag := range eval.gathered(play.Tags) {
		switch tag.(type) {
		case value.Float, value.Time, *value.Dict:
			cause := fmt.Errorf("Keyword 'tags' items must be of type 'str' or 'int', not '%s'.", tag.Type())
			return keywordError(play.Tags, eval.task.Origin, cause)
		}
	}
	return nil
}

// checkRoleFlags returns an error unless the boolean arguments of include_role are booleans.
func checkRoleFlags(task *play.Task, args *value.Dict) error {
	for _, name := range play.RoleFlags() {
		v := get(args, name)
		if _, err := toFlag(play.Keyword(name), v, task.Origin); err != nil && !value.IsNone(v) {
			return err
		}
	}
	return nil
}
