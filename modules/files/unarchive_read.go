package files

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"krikri/modules/internal/codec"
	"krikri/modules/sdk"
)

// visitor takes one member, in tar's terms whatever the archive's kind.
type visitor func(member *tar.Header, content io.Reader) error

// archiveFile is an archive that can be read more than once.
type archiveFile struct {
	task   *sdk.Task
	file   *os.File
	format string // zip, tar, gz, bz2, xz or zst
}

func openArchive(t *sdk.Task, file *os.File, name string) (*archiveFile, error) {
	head := make([]byte, 512)
	n, err := file.ReadAt(head, 0)
	if n == 0 && !errors.Is(err, io.EOF) {
		return nil, sdk.Failf("Failed to find handler for %q. It cannot be read: %s", name, sdk.Strerror(err))
	} else if n == 0 {
		return nil, sdk.Failf("Invalid archive '%s', the file is 0 bytes", name)
	}
	a := &archiveFile{task: t, file: file, format: "tar"}
	for magic, format := range map[string]string{"\x1f\x8b": "gz", "BZh": "bz2", "\xfd7zXZ": "xz", "\x28\xb5\x2f\xfd": "zst"} {
		if strings.HasPrefix(string(head), magic) {
			a.format = format
		}
	}
	if string(head[257:262]) == "ustar" {
		a.format = "tar"
	} else if _, err := a.zip(); err == nil && a.format == "tar" {
		a.format = "zip"
	}
	return a, nil
}

func (a *archiveFile) isZip() bool { return a.format == "zip" }

// handler is Ansible's name for the kind of archive.
func (a *archiveFile) handler() string {
	if a.isZip() {
		return "ZipArchive"
	}
	return sdk.Pick(a.format == "gz", "TgzArchive", "TarArchive")
}

func (a *archiveFile) zip() (*zip.Reader, error) {
	info, err := a.file.Stat()
	if err != nil {
		return nil, err
	}
	return zip.NewReader(a.file, info.Size())
}

func (a *archiveFile) each(visit visitor) error {
	if a.isZip() {
		return a.eachZipped(visit)
	}
	plain, err := a.decompress()
	if err != nil {
		return err
	}
	defer plain.Close()
	for members := tar.NewReader(plain); ; {
		member, err := members.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, plain) // the compression's checksum comes last
			return err
		}
		if err == nil && member.Typeflag != tar.TypeXGlobalHeader {
			err = visit(member, members)
		}
		if err != nil {
			return err
		}
	}
}

func (a *archiveFile) decompress() (io.ReadCloser, error) {
	raw := bufio.NewReaderSize(fromStart(a.file), 64<<10)
	if a.format == "xz" {
		if program, err := a.task.FindProgram("xz"); err == nil { // it is many times faster than the library
			return a.through(raw, program, "--decompress", "--stdout"), nil
		}
	}
	return codec.Unpack(a.format, raw)
}

// through yields what a program makes of input. Closing it ends the program.
func (a *archiveFile) through(input io.Reader, argv ...string) io.ReadCloser {
	r, w := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, err := a.task.Query(sdk.Cmd{Argv: argv, Stdin: input, Stdout: w, MustSucceed: true})
		w.CloseWithError(err)
	}()
	return piped{r, ended}
}

type piped struct {
	*io.PipeReader
	ended chan struct{}
}

func (p piped) Close() error {
	p.PipeReader.Close()
	<-p.ended
	return nil
}

func (a *archiveFile) eachZipped(visit visitor) error {
	archive, err := a.zip()
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		content, err := file.Open()
		if err != nil {
			return err
		}
		member := zipMember(file, a.task.Umask())
		if member.Typeflag == tar.TypeSymlink {
			var target []byte
			target, err = io.ReadAll(io.LimitReader(content, 4096))
			member.Linkname = string(target)
		}
		if err == nil {
			err = visit(member, content)
		}
		if content.Close(); err != nil {
			return err
		}
	}
	return nil
}

func zipMember(file *zip.File, umask uint32) *tar.Header {
	const madeOnUnix = 3
	member := &tar.Header{Name: file.Name, Typeflag: tar.TypeReg, Size: int64(file.UncompressedSize64), Mode: int64(file.Mode().Perm()), ModTime: file.Modified}
	if at := file.Modified; at.Location() == time.UTC { // it names no zone
		member.ModTime = time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), 0, time.Local)
	}
	if file.Mode().IsDir() {
		member.Typeflag = tar.TypeDir
	} else if file.Mode()&fs.ModeSymlink != 0 {
		member.Typeflag = tar.TypeSymlink
	}
	if file.CreatorVersion>>8 != madeOnUnix || member.Mode == 0 {
		member.Mode = int64(sdk.Pick[uint32](member.Typeflag == tar.TypeDir, 0o777, 0o666) &^ umask)
	}
	return member
}

// unpackByProgram has tar or unzip apply the options that only it knows, in a
// private directory, whose content then stands for the archive.
func (a *archiveFile) unpackByProgram(s *selection) (each func(visitor) error, argv []string, err error) {
	program, err := a.task.FindProgram(sdk.Pick(a.isZip(), "unzip", "tar"))
	if err != nil {
		return nil, nil, sdk.Failf("cannot apply the extra_opts %s without the program that knows them: %v", sdk.Repr(s.foreign), err)
	}
	dir, err := a.task.TempDir()
	if err == nil {
		dir, err = os.MkdirTemp(dir, "unpacked-")
	}
	if err != nil {
		return nil, nil, err
	}
	if a.isZip() {
		argv = append(append(append([]string{program, "-o"}, s.foreign...), a.file.Name()), s.include...)
		if len(s.exclude) > 0 {
			argv = append(append(argv, "-x"), s.exclude...)
		}
		argv = append(argv, "-d", dir)
	} else {
		argv = []string{program, "--extract", "-C", dir, "--strip-components=" + strconv.Itoa(s.strip), "-f", a.file.Name()}
		for _, pattern := range s.exclude {
			argv = append(argv, "--exclude="+pattern)
		}
		argv = append(append(argv, s.foreign...), s.include...)
	}
	s.include, s.exclude, s.strip = nil, nil, 0
	if _, err := a.task.Query(sdk.Cmd{Argv: argv, MustSucceed: true}); err != nil {
		return nil, nil, err
	}
	return func(visit visitor) error { return eachUnpacked(dir, visit) }, argv, nil
}

func eachUnpacked(root string, visit visitor) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		target, _ := os.Readlink(path)
		member, err := tar.FileInfoHeader(info, target)
		if err != nil {
			return err
		}
		if member.Name = path[len(root)+1:] + sdk.Pick(info.IsDir(), "/", ""); !info.Mode().IsRegular() {
			return visit(member, strings.NewReader(""))
		}
		content, err := os.Open(path)
		if err != nil {
			return err
		}
		defer content.Close()
		return visit(member, content)
	})
}
