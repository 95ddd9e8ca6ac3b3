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
	draft := &operator.Draft{Slot: release.SlotOf(content.Name, release.Enforce), Intent: content.Intent}
	if content.Check {
		draft.Slot = release.SlotOf(content.Name, release.Audit)
	}
	shares, err := content.Targets()
	if err != nil {
		return nil, err
	}
	read := filePrints{}
	for _, bundle := range content.Bundles {
		prints, err := Bundle(bundle.Document)
		if err != nil {
			return nil, err
		}
		if prints, err = read.appendTo(prints, bundle.Files); err != nil {
			return nil, err
		}
		draft.Bundles = append(draft.Bundles, prints)
	}
	for _, share := range shares {
		prints, err := Share(share.Document)
		if err != nil {
			return nil, err
		}
		if prints, err = read.appendTo(prints, share.Files); err != nil {
			return nil, err
		}
		draft.Shares = append(draft.Shares, operator.DraftShare{Host: share.Host, Bundles: share.Bundles, Own: prints, OnlyServes: share.OnlyServes})
	}
	return draft, nil
}

// filePrints holds the prints of the files that have been read from disk, so that each is read once.
type filePrints map[fileKey]operator.Print

type fileKey struct{ path, from string }

// appendTo appends the prints of files to a list.
func (read filePrints) appendTo(prints []operator.Print, files []publish.File) ([]operator.Print, error) {
	for _, file := range files {
		key := fileKey{file.Path, file.From}
		if known, ok := read[key]; ok {
			prints = append(prints, known)
			continue
		}
		entry := release.File{Path: path.Clean(file.Path), Mode: release.UnixMode(file.Mode), Link: file.Link}
		made, err := File(entry, contentOf(file))
		if err != nil {
			return nil, fmt.Errorf("cannot read %q: %w", file.Path, err)
		}
		if file.From != "" {
			read[key] = made
		}
		prints = append(prints, made)
	}
	return prints, nil
}

// contentOf returns a function that writes a file's content, or nil for a folder or link.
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
