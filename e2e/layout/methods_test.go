package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// maxMethods is the size past which a type has more than one job.
const maxMethods = 60

func TestNoTypeHasTooManyMethods(t *testing.T) {
	counts := map[string]int{}
	for _, top := range []string{"agent", "controller", "protocol"} {
		err := filepath.WalkDir(filepath.Join("../..", top), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			return countMethods(path, counts)
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, count := range counts {
		if count > maxMethods {
			t.Errorf("%s has %d methods: split it into types with one job each", name, count)
		}
	}
	if len(counts) < 100 {
		t.Errorf("only %d types were checked", len(counts))
	}
}

// countMethods adds the methods of a file to counts, by folder and type.
func countMethods(path string, counts map[string]int) error {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv != nil {
			counts[filepath.Dir(path)+"."+typeName(function.Recv.List[0].Type)]++
		}
	}
	return nil
}

// typeName returns the name in a receiver's type, without its star and its type parameters.
func typeName(receiver ast.Expr) string {
	for node := range ast.Preorder(receiver) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}
