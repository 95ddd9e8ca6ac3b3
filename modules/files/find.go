package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"krikri/modules/sdk"
)

type findParams struct {
	Paths         []string  `arg:"paths,required,path" aliases:"name,path" doc:"The directories to search."`
	Patterns      []string  `arg:"patterns" aliases:"pattern" default:"" doc:"A file's name must match one of these wildcards."`
	Excludes      []string  `arg:"excludes" aliases:"exclude" doc:"A file's name must match none of these."`
	UseRegex      bool      `arg:"use_regex" default:"false" doc:"Read patterns and excludes as regular expressions, matched from the start."`
	FileType      string    `arg:"file_type" default:"file" choices:"any,directory,file,link" doc:"The kind of file to find."`
	Contains      *string   `arg:"contains" doc:"A regular expression that must match from the start of one of the file's lines."`
	ReadWholeFile bool      `arg:"read_whole_file" default:"false" doc:"Search for contains anywhere in the whole file."`
	Encoding      string    `arg:"encoding" doc:"The encoding to read files in for contains."`
	Age           *string   `arg:"age" doc:"At least this old, in s, m, h, d or w; at most, if negative."`
	AgeStamp      string    `arg:"age_stamp" default:"mtime" choices:"atime,ctime,mtime" doc:"The time that age goes by."`
	Size          *string   `arg:"size" doc:"At least this large, in b, k, m, g or t; at most, if negative."`
	Mode          sdk.Value `arg:"mode" doc:"The permissions that a file must have, as text."`
	ExactMode     bool      `arg:"exact_mode" default:"true" doc:"Demand just that mode. If false, any one of its bits will do."`
	Recurse       bool      `arg:"recurse" default:"false" doc:"Search subdirectories too."`
	Depth         int       `arg:"depth" doc:"How many levels to search at most."`
	Hidden        bool      `arg:"hidden" default:"false" doc:"Also find names that start with a dot."`
	Follow        bool      `arg:"follow" default:"false" doc:"Search the directories that links lead to."`
	GetChecksum   bool      `arg:"get_checksum" default:"false" doc:"Compute each regular file's checksum."`
	Limit         *int      `arg:"limit" doc:"Stop after this many matches."`
	checksumOption
}

func findModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.find", Doc: "Lists the files that meet all of some conditions.", Check: true}, find)
}

var errLimit = errors.New("Limit of matches reached")

// search is one run of the find module.
type search struct {
	*sdk.Task
	*findParams
	findFilters
	now      time.Time
	found    *sdk.List
	examined int
	skipped  *sdk.Dict
	msg      string
}

func find(t *sdk.Task, p *findParams) (*sdk.Result, error) {
	s := &search{Task: t, findParams: p, now: time.Now(), found: sdk.NewList(), skipped: sdk.NewDict(), msg: "All paths examined"}
	if err := s.compile(); err != nil {
		return nil, err
	}
	for _, path := range p.Paths {
		err := fmt.Errorf("'%s' is not a directory", path)
		if sdk.IsDir(path) {
			err = s.walk(path, nil)
		}
		if errors.Is(err, errLimit) {
			s.msg = err.Error()
			break
		} else if err != nil {
			s.skip(path, err)
			s.msg = "Not all paths examined, check warnings for details"
		}
	}
	return sdk.Changed(false).Set("files", s.found).Set("msg", s.msg).Set("matched", s.found.Len()).
		Set("examined", s.examined).Set("skipped_paths", s.skipped), nil
}

func (s *search) skip(path string, err error) {
	s.Warnf("Skipped '%s' path due to this access issue: %s\n", path, sdk.OSErrorText(err))
	s.skipped.Set(path, sdk.Str(sdk.OSErrorText(err)))
}

// walk considers a directory's files, then its directories, then what those hold.
func (s *search) walk(dir string, ancestors []fs.FileInfo) error {
	entries, err := listDir(dir)
	if errors.Is(err, fs.ErrPermission) {
		s.skipped.Set(dir, sdk.Str(sdk.OSErrorText(err)))
		return nil
	}
	info, statErr := os.Stat(dir)
	if err = cmp.Or(s.Err(), err, statErr); err != nil {
		return err
	}
	if slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }) {
		return nil
	}
	if s.examined += len(entries); s.Depth > 0 && len(ancestors) >= s.Depth {
		return nil
	}
	var files, dirs []string
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() || (entry.Type()&fs.ModeSymlink != 0 && sdk.IsDir(path)) {
			dirs = append(dirs, path)
		} else {
			files = append(files, path)
		}
	}
	for _, path := range append(files, dirs...) {
		if err := s.consider(path); err != nil {
			return err
		}
	}
	for _, path := range dirs {
		if s.Recurse && (s.Follow || !sdk.IsLink(path)) {
			if err := s.walk(path, append(ancestors, info)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func (s *search) consider(path string) error {
	if named, err := s.wantsName(base(path)); !named {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		s.skip(path, err)
		return nil
	}
	if wanted, err := s.wants(path, info); !wanted {
		return err
	}
	sys := sdk.Sys(info)
	user, _ := s.UserByID(int(sys.Uid))
	group, _ := s.GroupByID(int(sys.Gid))
	facts := identity(path, sys).Update(sdk.DictOf("gr_name", group.Name, "pw_name", user.Name)).Update(permissions(sys))
	if s.GetChecksum && info.Mode().IsRegular() {
		checksum, err := sdk.Checksum(path, s.Algorithm)
		if err != nil {
			return err
		}
		facts.Set("checksum", sdk.Str(checksum))
	}
	if s.found.Append(facts); s.found.Len() == sdk.Or(s.Limit, 0) {
		return errLimit
	}
	return nil
}
