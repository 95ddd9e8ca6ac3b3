package shellcalls

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// testers are the programs whose exit code answers a question.
var testers = []string{"test", "[", "grep", "egrep", "cmp", "diff", "pgrep", "pidof"}

// guardedIn returns the statements of a command that only run on some condition.
func guardedIn(file *syntax.File) map[*syntax.Stmt]bool {
	guarded := map[*syntax.Stmt]bool{}
	markAll := func(within syntax.Node) {
		syntax.Walk(within, func(node syntax.Node) bool {
			if statement, isStatement := node.(*syntax.Stmt); isStatement {
				guarded[statement] = true
			}
			return true
		})
	}
	syntax.Walk(file, func(node syntax.Node) (enter bool) {
		switch node := node.(type) {
		case *syntax.IfClause, *syntax.WhileClause, *syntax.CaseClause, *syntax.FuncDecl:
			markAll(node)
			return false
		case *syntax.BinaryCmd:
			if node.Op == syntax.OrStmt || (node.Op == syntax.AndStmt && holdsTest(node.X)) {
				markAll(node.Y)
			}
		}
		return true
	})
	return guarded
}

func holdsTest(statement *syntax.Stmt) (found bool) {
	syntax.Walk(statement, func(node syntax.Node) (enter bool) {
		switch node := node.(type) {
		case *syntax.TestClause, *syntax.ArithmCmd:
			found = true
		case *syntax.Stmt:
			found = found || node.Negated
		case *syntax.CallExpr:
			isQuestion := func(word *syntax.Word) bool { return word.Lit() == "is-failed" }
			found = found || (len(node.Args) > 0 && slices.Contains(testers, node.Args[0].Lit())) || slices.ContainsFunc(node.Args, isQuestion)
		}
		return !found
	})
	return found
}
