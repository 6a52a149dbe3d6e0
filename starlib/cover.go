package starlib

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Statement is where a statement starts.
type Statement struct {
	File      string
	Line, Col int32
}

// hitName cannot be written in Starlark, so it hides nothing.
const hitName = "$hit"

// instrument puts a call before each statement, since the interpreter has no hook there. It returns the function called.
func (l *Loader) instrument(tree *syntax.File) *starlark.Builtin {
	var statements []Statement
	var rewrite func(block []syntax.Stmt) []syntax.Stmt
	rewrite = func(block []syntax.Stmt) (out []syntax.Stmt) {
		for _, stmt := range block {
			switch s := stmt.(type) {
			case *syntax.DefStmt:
				s.Body = rewrite(s.Body)
			case *syntax.ForStmt:
				s.Body = rewrite(s.Body)
			case *syntax.IfStmt:
				s.True, s.False = rewrite(s.True), rewrite(s.False)
			case *syntax.ExprStmt:
				if _, isDoc := s.X.(*syntax.Literal); isDoc { // which must stay first
					out = append(out, stmt)
					continue
				}
			}
			at := syntax.Start(stmt)
			index := &syntax.Literal{Token: syntax.INT, TokenPos: at, Value: int64(len(statements))}
			statements = append(statements, Statement{at.Filename(), at.Line, at.Col})
			l.Cover(statements[len(statements)-1], false)
			out = append(out, &syntax.ExprStmt{X: &syntax.CallExpr{
				Fn: &syntax.Ident{NamePos: at, Name: hitName}, Lparen: at, Args: []syntax.Expr{index}, Rparen: at,
			}}, stmt)
		}
		return out
	}
	tree.Stmts = rewrite(tree.Stmts)

	reached := make([]bool, len(statements))
	return starlark.NewBuiltin(hitName, func(
		_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple,
	) (starlark.Value, error) {
		if i, _ := starlark.AsInt32(args[0]); !reached[i] {
			reached[i] = true
			l.Cover(statements[i], true)
		}
		return starlark.None, nil
	})
}
