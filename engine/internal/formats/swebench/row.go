package swebench

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/rows"
	"github.com/galley/galley/engine/plan"
)

// instance is a row. Only its id is needed for planning: Ready checks that the rest is there.
type instance struct {
	ID, Repo, BaseCommit string
	Statement            string
	Patch, TestPatch     string
	// The lists are nil if the row lacks them.
	FailToPass, PassToPass []string

	EvalScript, EvalType, LogParser string

	// Pro has these in place of those.
	Requirements, Interface string
	BeforeTests             string
	TestFiles               []string
}

// entry never fails for a field that is absent, only for one that is there and wrong.
func (d *dataset) entry(row rows.Row) formats.Entry {
	in, err := readInstance(row)
	if err != nil {
		return formats.Entry{ID: cmp.Or(in.ID, row.Place), Err: err}
	}
	if d.pro {
		for _, text := range []*string{&in.Statement, &in.Requirements, &in.Interface} {
			if strings.HasPrefix(*text, `"`) {
				_ = json.Unmarshal([]byte(*text), text) // many rows quote these once too often; other text stays as it is
			}
		}
	}
	metadata := maps.Clone(row.Fields)
	maps.DeleteFunc(metadata, func(key string, _ any) bool { return isHidden(key) })
	return formats.Entry{
		ID:    in.ID,
		Facts: &plan.Task{ID: in.ID, Metadata: metadata, Timeouts: plan.Timeouts{Verifier: d.timeout}},
		Fresh: true,
		Task:  &definition{dataset: d, instance: in, place: row.Place},
	}
}

// isHidden reports whether a column may give away the solution or the tests. It goes by words, because the data sets
// that are made from SWE-bench add columns such as gold_patch, all_hints_text and test_cmd.
func isHidden(column string) bool {
	words := strings.FieldsFunc(strings.ToLower(column), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{
			"patch", "patches", "diff", "solution", "gold", "answer", "hint", "hints",
			"test", "tests", "pass", "fail", "script", "cmd", "assets",
		}, word)
	})
}

func readInstance(row rows.Row) (in instance, err error) {
	if row.Err != nil {
		return in, row.Err
	}
	text := func(key string) string {
		value, e := row.Text(key)
		err = cmp.Or(err, e)
		return value
	}
	// Pro spells in lower case what the others spell in capitals.
	list := func(key string) []string {
		lower, e1 := row.List(key)
		upper, e2 := row.List(strings.ToUpper(key))
		if err = cmp.Or(err, e1, e2); lower == nil {
			return upper
		}
		if upper != nil && !slices.Equal(lower, upper) {
			err = cmp.Or(err, row.Errorf("%s and %s differ: keep one", key, strings.ToUpper(key)))
		}
		return lower
	}
	id := cmp.Or(strings.TrimSpace(text("instance_id")), row.Key)
	switch {
	case err != nil:
		return in, err
	case id == "":
		return in, row.Errorf("the row has no instance_id%s", misspelt(row, "instance_id"))
	case len(id) > 200 || strings.Trim(id, ".") == "" ||
		strings.ContainsFunc(id, func(r rune) bool { return r == '/' || unicode.IsControl(r) }):
		return in, row.Errorf("the instance_id %.220q cannot name a folder", id)
	}
	in = instance{
		ID: id, Repo: strings.TrimSpace(text("repo")), BaseCommit: strings.TrimSpace(text("base_commit")),
		Statement: text("problem_statement"), Patch: text("patch"), TestPatch: text("test_patch"),
		FailToPass: list("fail_to_pass"), PassToPass: list("pass_to_pass"),
		EvalScript: text("eval_script"), EvalType: text("eval_type"), LogParser: text("log_parser"),
		Requirements: text("requirements"), Interface: text("interface"),
		BeforeTests: text("before_repo_set_cmd"), TestFiles: list("selected_test_files_to_run"),
	}
	for _, key := range []string{"image", "docker_image", "image_name", "dockerhub_tag"} { // recipes read these
		text(key)
	}
	return in, err
}

// misspelt names the row's column that may be a slip for key.
func misspelt(row rows.Row, key string) string {
	if near := plan.Nearest(key, slices.Sorted(maps.Keys(row.Fields))); near != "" && near != key {
		return ` (it has "` + near + `")`
	}
	return ""
}
