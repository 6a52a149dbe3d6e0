package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const rowCount, manyRows = 500, 20_000

type row map[string]any

// planningFields are all that planning needs of a row.
var planningFields = []string{"instance_id", "repo", "version", "base_commit", "image", "log_parser", "eval_type"}

// writeRows writes so many rows of SWE-bench Verified, with only these fields if any are named. It holds one at a time.
func (b *bench) writeRows(name string, count int, fields ...string) (string, error) {
	models, err := b.modelRows()
	if err != nil {
		return "", err
	}
	name = filepath.Join(b.dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	file, err := os.Create(name)
	if err != nil {
		return "", err
	}
	for i := 0; i < count && err == nil; i++ {
		r := maps.Clone(models[i%len(models)])
		id := fmt.Sprintf("%s%05d", r["instance_id"], i)
		r["instance_id"], r["image"] = id, "swebench/sweb.eval.x86_64."+strings.ReplaceAll(id, "__", "_1776_")+":latest"
		maps.DeleteFunc(r, func(key string, _ any) bool { return fields != nil && !slices.Contains(fields, key) })
		err = json.NewEncoder(file).Encode(r)
	}
	return name, errors.Join(err, file.Close())
}

func (b *bench) modelRows() ([]row, error) {
	if b.rows == "" {
		return []row{generatedRow()}, nil
	}
	content, err := os.ReadFile(b.rows)
	if err != nil {
		return nil, err
	}
	var rows []row
	for decoder := json.NewDecoder(bytes.NewReader(content)); decoder.More() || rows == nil; {
		var r row
		if err := decoder.Decode(&r); err != nil {
			return nil, fmt.Errorf("%s: %w", b.rows, err)
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// generatedRow has fields of about the mean sizes of real rows, 16 KB in all.
func generatedRow() row {
	text := func(size int) string { return strings.Repeat("a line of text, \"x\"\n", size/20) }
	tests := func(count int) string {
		list, _ := json.Marshal(slices.Repeat([]string{"tests/test_basic.py::TestExample::test_example"}, count))
		return string(list)
	}
	return row{
		"instance_id": "pallets__flask-1", "repo": "pallets/flask", "version": "2.3", "base_commit": strings.Repeat("a", 40),
		"log_parser": "parse_log_flask", "eval_type": "pass_and_fail", "FAIL_TO_PASS": tests(3), "PASS_TO_PASS": tests(150),
		"problem_statement": text(1500), "hints_text": text(1200), "patch": text(1600), "test_patch": text(1600),
		"eval_script": text(2300),
	}
}
