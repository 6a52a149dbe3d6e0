// Typecheck checks the types of packages for another system. It compiles nothing, so it takes a small part of the time
// that go build or go vet would.
//
//	go tool typecheck GOOS/GOARCH PACKAGE...
package main

import (
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: typecheck GOOS/GOARCH PACKAGE...")
	}
	system, arch, _ := strings.Cut(os.Args[1], "/")
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedSyntax | packages.NeedTypes | packages.NeedImports | packages.NeedDeps,
		Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+arch),
	}, os.Args[2:]...)
	if err != nil {
		log.Fatal(err)
	}
	if packages.PrintErrors(loaded) > 0 {
		os.Exit(1)
	}
}
