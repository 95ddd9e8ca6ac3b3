package files

import (
	"cmp"
	"io"

	"krikri/modules/sdk"
)

// maxDiffSize is the largest file that a diff shows.
const maxDiffSize = 104448

func copyDiff(from source, dest string) (*sdk.Dict, error) {
	diff := sdk.NewDict()
	switch before, err := readHead(dest, maxDiffSize+1); {
	case err != nil:
		diff.Set("before", sdk.Str(""))
	case looksBinary(before[:min(len(before), binaryProbe)]):
		diff.Set("dst_binary", sdk.Int(1))
	case len(before) > maxDiffSize:
		diff.Set("dst_larger", sdk.Int(maxDiffSize))
	default:
		diff.Update(sdk.DictOf("before_header", dest, "before", before))
	}
	content, err := from.open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	switch after, err := io.ReadAll(io.LimitReader(content, maxDiffSize+1)); {
	case err != nil:
		return nil, err
	case len(after) > maxDiffSize:
		diff.Set("src_larger", sdk.Int(maxDiffSize))
	case looksBinary(after):
		diff.Set("src_binary", sdk.Int(1))
	default:
		diff.Update(sdk.DictOf("after_header", cmp.Or(from.Label, dest), "after", after))
	}
	return diff, nil
}
