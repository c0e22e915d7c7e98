// Command sites counts the default operators' sites in Go files with go/parser, as a check on discovery.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
)

func isSite(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.Ident:
		return node.Name == "true" || node.Name == "false"
	case *ast.BasicLit:
		return node.Value == "0" || node.Value == "1"
	case *ast.BinaryExpr:
		switch node.Op {
		case token.ADD, token.SUB, token.MUL, token.LAND, token.LOR,
			token.LSS, token.LEQ, token.GTR, token.GEQ, token.EQL, token.NEQ:
			return true
		}
	}
	return false
}

func main() {
	for _, path := range os.Args[1:] {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			log.Fatal(err)
		}
		count := 0
		ast.Inspect(file, func(node ast.Node) bool {
			if isSite(node) {
				count++
			}
			return true
		})
		fmt.Println(path, count)
	}
}
