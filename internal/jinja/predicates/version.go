package predicates

import (
	"errors"
	"fmt"
	"slices"

	"krikri/internal/jinja/py"
	"krikri/internal/jinja/version"
	"krikri/internal/value"
)

func versionTest() *py.Def {
	return test("version version_compare", "version, operator='eq', strict=None, version_type=None", func(c *py.Call) bool {
		truth, err := compareVersions(c)
		c.Fail(err)
		return truth
	})
}

func compareVersions(c *py.Call) (bool, error) {
	scheme, operator := "loose", c.TextOf(c.Arg("operator"))
	if c.Bool("strict") {
		scheme = "strict"
	} else if c.Bool("version_type") {
		scheme = c.TextOf(c.Arg("version_type"))
	}
	op, known := map[string]string{
		"==": "==", "=": "==", "eq": "==", "<": "<", "lt": "<", "<=": "<=", "le": "<=", ">": ">", "gt": ">", ">=": ">=", "ge": ">=",
		"!=": "!=", "<>": "!=", "ne": "!=",
	}[operator]
	switch {
	case c.Given("strict") && c.Given("version_type"):
		return false, errors.New("Cannot specify both 'strict' and 'version_type'")
	case !value.Truth(c.In):
		return false, errors.New("Input version value cannot be empty")
	case !c.Bool("version"):
		return false, errors.New("Version parameter to compare against cannot be empty")
	case !slices.Contains([]string{"loose", "strict", "semver", "semantic", "pep440"}, scheme):
		return false, fmt.Errorf("Invalid version type (%s). Must be one of 'loose', 'strict', 'semver', 'semantic', 'pep440'", scheme)
	case !known:
		return false, fmt.Errorf("Invalid operator type (%s). Must be one of "+
			"'==', '=', 'eq', '<', 'lt', '<=', 'le', '>', 'gt', '>=', 'ge', '!=', '<>', 'ne'", operator)
	}
	order, err := version.Compare(scheme, c.Text(), c.TextOf(c.Arg("version")))
	if err != nil {
		return false, fmt.Errorf("Version comparison failed: %w", err)
	}
	return py.Compare(op, value.Int(order), value.Int(0))
}
