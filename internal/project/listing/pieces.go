package listing

import (
	"errors"
	"hash/crc32"
	"math/bits"
	"path"
)

// A Piece is a run of a listing's entries. A listing travels in pieces, so that a host which
// has the former release fetches only those that have changed.
type Piece struct {
	Rows []Row `cbor:"1,keyasint,omitempty"`
	// Owners is the listing's, in the first piece.
	Owners []Owner `cbor:"2,keyasint,omitempty"`
}

// A Row is a node without the nodes within it. Those follow it, one level deeper.
type Row struct {
	_     struct{} `cbor:",toarray"`
	Depth int
	// IsTarget is set for what the link above it Leads to.
	IsTarget bool
	Node     Node
}

// minPiece is the least number of rows that the pieces of a listing have on average.
const minPiece = 32

// Split returns the listing in pieces. The paths alone decide where a piece ends, so a changed
// or added file changes only the pieces that hold it and its folder. There are about as many
// pieces as each has rows, since a release names them all.
func (l *Listing) Split() []Piece {
	var rows []Row
	var hashes []uint32
	var add func(name string, node *Node, depth int, isTarget bool)
	add = func(name string, node *Node, depth int, isTarget bool) {
		row := Row{Depth: depth, IsTarget: isTarget, Node: *node}
		row.Node.Leads = nil
		row.Node.Children = nil
		rows = append(rows, row)
		hashes = append(hashes, crc32.ChecksumIEEE([]byte(name)))
		if node.Leads != nil {
			add(name, node.Leads, depth+1, true)
		}
		for _, child := range node.Children {
			add(path.Join(name, child.Name), child, depth+1, false)
		}
	}
	add("/", l.Top, 0, false)

	average := uint32(max(minPiece, 1<<(bits.Len(uint(len(rows)))/2)))
	var pieces []Piece
	start := 0
	for i, hash := range hashes {
		if hash%average == 0 || i == len(rows)-1 {
			pieces = append(pieces, Piece{Rows: rows[start : i+1]})
			start = i + 1
		}
	}
	pieces[0].Owners = l.Owners
	return pieces
}

var errBroken = errors.New("cannot read the list of the project's files: its pieces do not fit together")

// Join is the inverse of Split. The listing shares its nodes with the pieces.
func Join(pieces []Piece) (*Listing, error) {
	l := &Listing{}
	// above holds the nodes from the top down to the latest.
	var above []*Node
	for _, piece := range pieces {
		l.Owners = append(l.Owners, piece.Owners...)
		for i := range piece.Rows {
			row := &piece.Rows[i]
			switch {
			case l.Top == nil && row.Depth == 0:
				l.Top = &row.Node
			case row.Depth < 1 || row.Depth > len(above):
				return nil, errBroken
			case row.IsTarget:
				above[row.Depth-1].Leads = &row.Node
			default:
				folder := above[row.Depth-1]
				folder.Children = append(folder.Children, &row.Node)
			}
			above = append(above[:row.Depth], &row.Node)
		}
	}
	if l.Top == nil {
		return nil, errBroken
	}
	return l, nil
}
