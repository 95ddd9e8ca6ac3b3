package keys

import (
	"path/filepath"

	"krikri/modules/sdk"
)

// keyCondition is how the key in a file compares with the one that a task asks for.
type keyCondition int

const (
	keyFits keyCondition = iota
	keyMissing
	keyUnreadable
	keyDiffers
	keyInOtherFormat
)

// mustGenerate applies the regenerate option. A key that cannot be replaced is a failure.
func mustGenerate(policy string, condition keyCondition, whyUnreadable string) (bool, error) {
	const advice = " Will not proceed. To force regeneration, call the module with `generate` set to %s`full_idempotence` or `always`, or with `force=true`."
	switch {
	case policy == "always" || condition == keyMissing:
		return true, nil
	case condition == keyUnreadable && policy != "full_idempotence":
		return false, sdk.Failf("Unable to read the key. The key is protected with %s or broken."+advice, whyUnreadable, "")
	case condition == keyFits || policy == "never":
		return false, nil
	case policy == "fail":
		return false, sdk.Failf("Key has wrong %s."+advice, sdk.Pick(condition == keyDiffers, "type and/or size", "format"), "`partial_idempotence`, ")
	}
	return true, nil
}

func checkDirectory(path string) error {
	if dir := filepath.Dir(path); !sdk.IsDir(dir) {
		return sdk.Failf("The directory %s does not exist or the file is not a directory", dir).With("name", dir)
	}
	if sdk.IsDir(path) {
		return sdk.Failf("%s is a directory. Please specify a path to a file.", path)
	}
	return nil
}

// withMode returns attrs with a mode, if the task names none.
func withMode(attrs sdk.FileAttrs, mode int) *sdk.FileAttrs {
	if attrs.Mode == nil {
		attrs.Mode = sdk.Int(mode)
	}
	return &attrs
}
