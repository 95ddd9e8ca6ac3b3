package listing

import (
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"testing"
)

func project(roles int) *Listing {
	var paths []string
	for role := range roles {
		for file := range 20 {
			paths = append(paths, fmt.Sprintf("/srv/project/roles/r%d/templates/t%d.j2", role, file))
		}
	}
	return FromPaths(paths)
}

func TestPiecesJoinToTheirListing(t *testing.T) {
	want := project(50)
	want.Owners = []Owner{{UID: 7, User: "ops"}}
	behind := &Node{Name: "link", Mode: fs.ModeDir, Children: []*Node{{Name: "f", Size: 3, Owner: 1}}}
	want.Top.Add(&Node{Name: "link", Mode: fs.ModeSymlink, Link: "/elsewhere", Leads: behind})
	pieces := want.Split()
	if _, err := Join(pieces[1:]); err == nil {
		t.Error("the pieces were joined without the first")
	}
	got, err := Join(pieces)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the pieces give another listing (%v)", err)
	}
}

func TestANewFileChangesFewRowsOfALargeListing(t *testing.T) {
	l := project(4000)
	before := l.Split()
	folder := l.Find("/srv/project/roles/r1234/templates", true)
	folder.ModTime++
	folder.Add(&Node{Name: "new.j2"})
	changed := 0
	for _, piece := range l.Split() {
		if !slices.ContainsFunc(before, func(old Piece) bool { return reflect.DeepEqual(old, piece) }) {
			changed += len(piece.Rows)
		}
	}
	if changed == 0 || changed > 2000 || len(before) > 1000 {
		t.Errorf("of 88,000 rows in %d pieces, %d are sent again", len(before), changed)
	}
}
