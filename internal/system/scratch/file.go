package scratch

import (
	"os"
	"path/filepath"
)

// File is a file in a Folder of its own, among the temporary files.
type File struct {
	*os.File
	folder *Folder
}

// NewFile returns an empty file, open for reading and writing.
func NewFile() (*File, error) {
	folder, err := NewIn(os.TempDir())
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder.Path, "file"), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		_ = folder.Remove()
		return nil, err
	}
	return &File{File: file, folder: folder}, nil
}

// Remove closes and removes the file. What stays is left to a sweep.
func (f *File) Remove() {
	_ = f.Close()
	_ = f.folder.Remove()
}
