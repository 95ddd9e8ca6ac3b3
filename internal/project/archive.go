package project

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxArchiveDepth stops Pack in a loop of links.
const maxArchiveDepth = 64

// Pack writes a file or folder as a tar archive, under its base name. It follows links.
func Pack(to io.Writer, path string) error {
	archive := tar.NewWriter(to)
	if err := pack(archive, path, filepath.Base(path), 0); err != nil {
		return err
	}
	return archive.Close()
}

func pack(archive *tar.Writer, path, name string, depth int) error {
	info, err := os.Stat(path)
	if err != nil || depth > maxArchiveDepth || (!info.IsDir() && !info.Mode().IsRegular()) {
		return err
	}
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header.Name = name
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !info.IsDir() {
		_, err := io.CopyN(archive, file, info.Size())
		return err
	}
	children, err := file.Readdirnames(0)
	for _, child := range children {
		if err == nil {
			err = pack(archive, filepath.Join(path, child), name+"/"+child, depth+1)
		}
	}
	return err
}

// Unpack is the inverse of Pack. It never leaves dir.
func Unpack(from io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, from)
			return err
		}
		if err == nil {
			err = unpack(root, header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func unpack(root *os.Root, header *tar.Header, content io.Reader) error {
	mode := fs.FileMode(header.Mode) & fs.ModePerm
	if header.Typeflag == tar.TypeDir {
		return root.Mkdir(header.Name, mode|0o700)
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode|0o400), file.Close())
}
