package preview

import (
	"fmt"
	"io"
	"os"
	"path"

	"krikri/controller/publish"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Draft returns the prints of content, as it would be published.
func Draft(content *publish.Content) (*operator.Draft, error) {
	draft := &operator.Draft{Slot: release.SlotOf(content.Name, release.Enforce)}
	if content.Check {
		draft.Slot = release.SlotOf(content.Name, release.Audit)
	}
	shares, err := content.Targets()
	if err != nil {
		return nil, err
	}
	read := map[[2]string]operator.Print{}
	for _, bundle := range content.Bundles {
		prints, err := Bundle(bundle.Document)
		if err == nil {
			prints, err = withFiles(prints, bundle.Files, read)
		}
		if err != nil {
			return nil, err
		}
		draft.Bundles = append(draft.Bundles, prints)
	}
	for _, share := range shares {
		prints, err := Share(share.Document)
		if err == nil {
			prints, err = withFiles(prints, share.Files, read)
		}
		if err != nil {
			return nil, err
		}
		draft.Shares = append(draft.Shares, operator.DraftShare{Host: share.Host, Bundles: share.Bundles, Own: prints})
	}
	return draft, nil
}

// withFiles appends the prints of files. read holds those that have been read from disk, by path and source.
func withFiles(prints []operator.Print, files []publish.File, read map[[2]string]operator.Print) ([]operator.Print, error) {
	for _, file := range files {
		key := [2]string{file.Path, file.From}
		one, known := read[key]
		if !known || file.From == "" {
			var err error
			if one, err = File(release.File{Path: path.Clean(file.Path), Mode: release.UnixMode(file.Mode), Link: file.Link}, contentOf(file)); err != nil {
				return nil, fmt.Errorf("cannot read %q: %w", file.Path, err)
			}
			read[key] = one
		}
		prints = append(prints, one)
	}
	return prints, nil
}

func contentOf(file publish.File) func(io.Writer) error {
	if file.Mode.IsDir() || file.Link != "" {
		return nil
	}
	return func(w io.Writer) error {
		if file.From == "" {
			_, err := w.Write(file.Data)
			return err
		}
		source, err := os.Open(file.From)
		if err != nil {
			return err
		}
		defer source.Close()
		_, err = io.Copy(w, source)
		return err
	}
}
