package rows

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/testdata/testenv"
)

func readAll(path string) (all []Row, err error) {
	err = Read(path, "test", func(row Row) error {
		all = append(all, row)
		return nil
	})
	return all, err
}

// describe gives each row as its place and id, or its error, and then Read's error.
func describe(path string) (lines []string) {
	all, err := readAll(path)
	for _, row := range all {
		id, _ := row.Text("id")
		if lines = append(lines, row.Place+" "+row.Key+id); row.Err != nil {
			lines[len(lines)-1] = row.Err.Error()
		}
	}
	if err != nil {
		lines = append(lines, "fatal: "+err.Error())
	}
	return lines
}

func TestFiles(t *testing.T) {
	const a, b = `{"id": "é"}`, `{"id": 2}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		file, text string
		want       []string
	}{
		"lines":         {"r.jsonl", a + "\n" + b + "\n", []string{"r.jsonl:1 é", "r.jsonl:2 2"}},
		"from Windows":  {"r r.JSONL", "\uFEFF" + a + "\r\n \r\n\uFEFF" + b, []string{"r r.JSONL:1 é", "r r.JSONL:3 2"}},
		"UTF-16":        {"r.jsonl", utf16, []string{"r.jsonl:1 é", "r.jsonl:2 2"}},
		"list":          {"r.json", "\uFEFF[\r\n" + a + ",\n\n" + b + "]", []string{"r.json:2 é", "r.json:4 2"}},
		"object":        {"r.json", `{"x":` + a + ",\n\"y\": " + b + "}", []string{"r.json:1 xé", "r.json:2 y2"}},
		"one row":       {"r.json", "\n{\"m\": {},\n\"id\": 1}", []string{"r.json:2 1"}},
		"lines as json": {"r.json", a + "\n" + b, []string{"r.json:1 é", "r.json:2 2"}},
		"bad rows": {"r.jsonl", "{\"id\": \n3\n{'id': 1}\n" + a + ",\n{\"id\": \"\xe9\"}\n" + b, []string{
			"r.jsonl:1: not valid JSON: it is cut off",
			"r.jsonl:2: want an object, got a number",
			`r.jsonl:3: not valid JSON: invalid character '\'' looking for beginning of object key string`,
			`r.jsonl:4: want one object on the line, but "," follows it`,
			"r.jsonl:5: the row is not UTF-8 text: save the file as UTF-8",
			"r.jsonl:6 2",
		}},
		"list as lines": {"r.jsonl", "[" + a + "]", []string{
			"fatal: r.jsonl:1: want one whole object on each line; if the file is plain JSON, end its name in .json",
		}},
		"last comma": {"r.json", "[\n" + a + ",\n]\n\n", []string{
			"fatal: r.json:3: not valid JSON: invalid character ']' looking for beginning of value",
		}},
		"cut off": {"r.json", "[\n" + a + "\n", []string{"fatal: r.json:2: not valid JSON: it is cut off"}},
		"empty":   {"r.json", "[]", []string{"fatal: r.json holds no rows"}},
		"xlsx":    {"r.xlsx", "id", []string{"fatal: r.xlsx: want a file that ends in .jsonl, .json, .csv or .parquet"}},
		"csv from Excel": {"r.csv", "\ufeffid;ask;\r\n1;\"a;\r\nb\";\r\n;;\r\n2\r\n3;c;\r\n", []string{
			"r.csv:2 1", `r.csv:5: the row ends before the column "ask"`, "r.csv:6 3",
		}},
		"csv with an open quote": {"r.csv", "id\n1\n\"2\n", []string{"r.csv:2 1", `fatal: r.csv:3: invalid CSV: extraneous or missing " in quoted-field`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(testenv.Write(t, map[string]string{c.file: c.text}))
			assert.Equal(t, c.want, describe(c.file))
		})
	}
}

func TestFolders(t *testing.T) {
	for want, files := range map[string][]string{
		"only.json:1 x": {"only.json", "README.md", "._only.json", "report.csv"},
		"data/test-0.jsonl:1 x|data/test-1.jsonl:1 x": {
			"info.json", "data/test-0.jsonl", "data/test-1.jsonl", "data/dev-0.jsonl",
		},
		"fatal: . holds several files of rows, so name one of them: a.json, b.json":        {"a.json", "b.json"},
		"fatal: . holds several files of rows, so name one of them: test.json, test.jsonl": {"test.json", "test.jsonl"},
		"fatal: . holds no .jsonl, .json, .csv or .parquet file":                           {"README.md"},
	} {
		content := map[string]string{}
		for _, file := range files {
			content[file] = `{"id": "x"}`
		}
		t.Chdir(testenv.Write(t, content))
		assert.Equal(t, want, strings.Join(describe("."), "|"))
	}
	assert.Equal(t, []string{"fatal: gone.json: no such file or directory"}, describe("gone.json"))
}

func TestLimits(t *testing.T) {
	t.Chdir(testenv.Write(t, map[string]string{
		"deep.jsonl": `{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}",
		"many.jsonl": strings.Repeat("{}\n", maxRows+1),
		"big.json":   "", "big.jsonl": "",
	}))
	require.NoError(t, os.Truncate("big.json", maxTextFile+1))
	require.NoError(t, os.Truncate("big.jsonl", maxRowBytes+1))
	assert.Equal(t, []string{"deep.jsonl:1: a: nested more than 32 deep"}, describe("deep.jsonl"))
	for file, want := range map[string]string{
		"many.jsonl": "many.jsonl:200001: more rows than the limit of 200000",
		"big.json":   "big.json is larger than the limit of 1GiB",
		"big.jsonl":  "big.jsonl:1: the row is larger than the limit of 128MiB",
	} {
		assert.ErrorContains(t, Read(file, "", func(Row) error { return nil }), want)
	}
}

func TestParquetReadsAsJSONDoes(t *testing.T) {
	want, err := readAll("testdata/sample.jsonl")
	require.NoError(t, err)
	got, err := readAll("testdata/sample.parquet")
	require.NoError(t, err)
	require.Len(t, got, len(want))
	for i := range want {
		assert.Equal(t, want[i].Fields, got[i].Fields)
	}
	assert.Equal(t, "testdata/sample.parquet: row 3", got[2].Place)

	whole, err := os.ReadFile("testdata/sample.parquet")
	require.NoError(t, err)
	_, err = readAll(testenv.Write(t, map[string]string{"cut.parquet": string(whole[:len(whole)/2])}))
	assert.ErrorContains(t, err, "cut.parquet is not a whole Parquet file")
}

func TestParquetBytesBecomeDataURLs(t *testing.T) {
	type picture struct {
		Bytes []byte `parquet:"bytes"`
	}
	type row struct {
		Picture *picture  `parquet:"picture"`
		More    []picture `parquet:"more,list"`
		Old     []byte    `parquet:"old"`
		Text    string    `parquet:"text"`
	}
	path := filepath.Join(t.TempDir(), "r.parquet")
	require.NoError(t, parquet.WriteFile(path, []row{
		{&picture{[]byte("\xff\xd8\xff")}, []picture{{[]byte("\x00\xff")}}, []byte("é"), ""}, {}, {Text: "\xe9"},
	}))
	got, err := readAll(path)
	require.NoError(t, err)
	assert.Equal(t, plan.Params{
		"picture": map[string]any{"bytes": "data:image/jpeg;base64,/9j/"}, "old": "é", "text": "",
		"more": []any{map[string]any{"bytes": "data:application/octet-stream;base64,AP8="}},
	}, got[0].Fields)
	require.NoError(t, got[1].Err)
	assert.Nil(t, got[1].Fields["picture"])
	assert.ErrorContains(t, got[2].Err, "is not UTF-8 text")
}

func TestList(t *testing.T) {
	list := func(v any) ([]string, error) { return Row{Place: "r:1", Fields: plan.Params{"k": v}}.List("k") }
	want := []string{"a[é]", `it's "b"`, "c\\d\n"}
	for _, v := range []any{
		[]any{want[0], want[1], want[2]},
		`["a[\u00e9]", "it's \"b\"", "c\\d\n"]`,
		`['a[é]', 'it\'s "b"', 'c\\d\n']`,
		" [ 'a[\\xe9]' ,\r\n \"it's \\\"b\\\"\", 'c\\d\\n', ] ",
	} {
		got, err := list(v)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for v, want := range map[any][]string{nil: nil, " ": nil, "[]": {}} {
		got, err := list(v)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for v, want := range map[any]string{
		"['a' 'b']": `want a comma or a final ] after item 1, got "'b']"`,
		"['a', 'b]": "item 2: its closing quote is missing",
		"['a',":     `item 2: want a quoted string, got ""`,
		"a, b":      `"a, b" does not start with [`,
		"[1]":       "r:1: k: item 1: want a string, got a number",
		true:        "r:1: k: want a list of strings, got true or false",
	} {
		_, err := list(v)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzPythonList(f *testing.F) {
	f.Add(`['a', "b\x41\u00e9\q",]`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = pythonList(text) // must not panic
		// Python reads the JSON that Go writes as the same list.
		want := []string{strings.ToValidUTF8(text, ""), "x"}
		data, err := json.Marshal(want)
		require.NoError(t, err)
		got, err := pythonList(string(data))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"a": {"id": 1}, "b": {}} [{"id": [1e9]}, 2]`)
	f.Add("{\"id\": 1}\r\n\n{")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"r.json", "r.jsonl"} {
			path := filepath.Join(dir, name)
			require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
			for _, line := range describe(path) {
				assert.Contains(t, line, path, "every row and error has a place")
			}
		}
	})
}
