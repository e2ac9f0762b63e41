package mutation

import (
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"strings"
)

var majorVersion = regexp.MustCompile(`/v\d+$`)

// IntoMain moves a package's files into package main, with a suffix on each name that they declare.
// All mutants can then share one package: each package that uses go-redis takes seconds to compile.
func IntoMain(files map[string]string, suffix string) (map[string]string, error) {
	positions, trees, declared := token.NewFileSet(), map[string]*ast.File{}, map[string]bool{}
	for name, text := range files {
		tree, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		trees[name] = tree
		for _, id := range topLevel(tree) {
			declared[id.Name] = id.Name != "_"
		}
	}
	moved := map[string]string{}
	for name, tree := range trees {
		rename(tree, declared, suffix)
		tree.Name.Name = "main"
		var text strings.Builder
		if err := format.Node(&text, positions, tree); err != nil {
			return nil, err
		}
		moved[name] = text.String()
	}
	return moved, nil
}

func topLevel(tree *ast.File) (names []*ast.Ident) {
	ast.Inspect(tree, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if node.Recv == nil {
				names = append(names, node.Name)
			}
		case *ast.TypeSpec:
			names = append(names, node.Name)
		case *ast.ValueSpec:
			names = append(names, node.Names...)
		}
		return false
	})
	return names
}

// rename goes by spelling, so a field or a variable of the same name changes too, everywhere alike.
func rename(tree *ast.File, declared map[string]bool, suffix string) {
	imported := map[string]bool{}
	for _, spec := range tree.Imports {
		if spec.Name != nil {
			imported[spec.Name.Name] = true
		}
		last := path.Base(majorVersion.ReplaceAllString(strings.Trim(spec.Path.Value, `"`), ""))
		imported[strings.TrimPrefix(last, "go-")] = true
	}
	ast.Inspect(tree, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			from, ok := node.X.(*ast.Ident)
			return !ok || !imported[from.Name]
		case *ast.Ident:
			if declared[node.Name] {
				node.Name += suffix
			}
		}
		return true
	})
}
