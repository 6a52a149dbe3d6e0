package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"gopkg.in/yaml.v3"

	"github.com/galley/galley/testdata/fakemodel"
)

func fakeModel(ts *testscript.TestScript, _ bool, args []string) {
	var replies []fakemodel.Reply
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(args[0])), &replies))
	ts.Setenv("MODEL_BASE_URL", fakemodel.Start(ts.Value("test").(testing.TB), fakemodel.Turns(replies...)).URL)
	ts.Setenv("MODEL_API_KEY", fakemodel.Key)
}
