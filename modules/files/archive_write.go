package files

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"time"

	"krikri/modules/internal/codec"
	"krikri/modules/sdk"
)

// each visits the files to pack, as the members that they become.
func (k *packing) each(visit visitor) error {
	for _, m := range k.members {
		target, _ := os.Readlink(m.path)
		member, err := tar.FileInfoHeader(m.info, target)
		if err = cmp.Or(err, k.Err()); err != nil {
			return err
		}
		member.Name, member.ModTime = m.name+sdk.Pick(m.info.IsDir(), "/", ""), member.ModTime.Truncate(time.Second)
		content := io.NopCloser(strings.NewReader(""))
		if m.info.Mode().IsRegular() {
			if content, err = sdk.OpenFile(m.path); err != nil {
				return err
			}
		}
		// A log that grows meanwhile is packed as far as its header says, unless it is then to be removed.
		err = visit(member, sdk.Pick[io.Reader](k.Remove, content, io.LimitReader(content, member.Size)))
		if content.Close(); err != nil {
			return err
		}
	}
	return nil
}

// current reports whether dest already holds what would be packed.
func (k *packing) current() bool {
	file, err := sdk.OpenFile(k.Dest)
	if err != nil {
		return false
	}
	defer file.Close()
	existing := &archiveFile{task: k.Task, file: file, format: k.Format}
	each := existing.each
	if k.lone && k.Format != "zip" {
		each = func(visit visitor) error {
			content, err := existing.decompress()
			if err != nil {
				return err
			}
			defer content.Close()
			return visit(&tar.Header{}, content)
		}
	}
	had, hadErr := k.inventory(each)
	wanted, err := k.inventory(k.each)
	return hadErr == nil && err == nil && maps.Equal(had, wanted)
}

// inventory describes members by all that the format keeps of them.
func (k *packing) inventory(each func(visitor) error) (map[string]bool, error) {
	members := map[string]bool{}
	return members, each(func(m *tar.Header, content io.Reader) error {
		digest := sha256.New()
		_, err := io.Copy(digest, content)
		if k.Format == "zip" {
			fmt.Fprint(digest, m.Name)
		} else if !k.lone {
			fmt.Fprintln(digest, m.Name, m.Linkname, m.Mode&0o7777, m.Uid, m.Gid, m.ModTime.Unix())
		}
		members[string(digest.Sum(nil))] = true
		return err
	})
}

func (k *packing) write() error {
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(k.pack(w))
	}()
	err := k.WriteFile(k.Dest, r, sdk.Write{Attrs: &k.FileAttrs})
	r.Close()
	<-done
	return err
}

func (k *packing) pack(to io.Writer) error {
	switch k.Format {
	case "zip":
		return k.packZip(to)
	case "tar":
		return k.packTar(to)
	}
	out, err := codec.Pack(k.Format, to)
	if err != nil {
		return err
	}
	if k.lone {
		err = k.each(func(_ *tar.Header, content io.Reader) error { return copyAll(out, content) })
	} else {
		err = k.packTar(out)
	}
	return cmp.Or(err, out.Close())
}

func copyAll(to io.Writer, from io.Reader) error {
	_, err := io.Copy(to, from)
	return err
}

func (k *packing) packTar(to io.Writer) error {
	out := tar.NewWriter(to)
	err := k.each(func(member *tar.Header, content io.Reader) error {
		if err := out.WriteHeader(member); err != nil {
			return err
		}
		return copyAll(out, content)
	})
	return cmp.Or(err, out.Close())
}

func (k *packing) packZip(to io.Writer) error {
	out := zip.NewWriter(to)
	err := k.each(func(member *tar.Header, content io.Reader) error {
		header := &zip.FileHeader{Name: member.Name, Method: zip.Deflate, Modified: member.ModTime}
		header.SetMode(member.FileInfo().Mode())
		file, err := out.CreateHeader(header)
		if err != nil {
			return err
		}
		return copyAll(file, content)
	})
	return cmp.Or(err, out.Close())
}
