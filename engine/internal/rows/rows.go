// Package rows reads tables of objects, such as a benchmark's tasks or a file of predictions, from JSON Lines, JSON,
// CSV and Parquet. A row reads the same in each format, and knows its place for error messages.
package rows

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/textfile"
)

// Limits, far above real use: SWE-bench Pro has 731 rows, and a list of tests reaches 270 KB.
const (
	maxRows        = 200_000
	maxRowBytes    = 128 << 20
	maxTextFile    = 1 << 30 // .json or .csv, in which nothing else bounds a row
	maxParquetFile = 4 << 30 // unpacked
)

// Read calls visit for each row of the file or folder at path, in order, and stops at visit's first error.
// A row that cannot be read is visited with its Err set: Read itself fails only if the rest cannot be read either.
//
// In a folder, or else its data/ folder, it reads the files named for split (test.jsonl, test-00000-of-00002.parquet),
// or the only file of rows there is.
func Read(path, split string, visit func(Row) error) error {
	files, err := Find(path, split)
	if err != nil {
		return err
	}
	return ReadFiles(files, visit)
}

// ReadFiles is [Read] for files that make one table together.
func ReadFiles(files []string, visit func(Row) error) error {
	count := 0
	for _, file := range files {
		read := formats[extension(file)]
		if read == nil {
			return fmt.Errorf("%s: want a file that ends in .jsonl, .json, .csv or .parquet", file)
		}
		f, err := os.Open(file)
		if err != nil {
			return pathError(err)
		}
		err = read(f, func(row Row) error {
			if count++; count > maxRows {
				return row.Errorf("more rows than the limit of %d", maxRows)
			}
			return visit(row)
		})
		f.Close()
		if err != nil {
			return err
		}
	}
	if count == 0 {
		return fmt.Errorf("%s holds no rows", strings.Join(files, ", "))
	}
	return nil
}

var formats = map[string]func(*os.File, func(Row) error) error{
	".jsonl": readLines, ".ndjson": readLines, ".json": readJSON, ".csv": readCSV, ".parquet": readParquet,
}

// textOf returns the text of a .json or .csv file, from its start.
func textOf(f *os.File) io.Reader { return textfile.NewReader(io.NewSectionReader(f, 0, maxTextFile)) }

func extension(name string) string { return strings.ToLower(filepath.Ext(name)) }

// Find returns the files that [Read] would read.
func Find(path, split string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, pathError(err)
	}
	var all []string
	// A CSV file beside others is more often a report on the rows, or a copy of them.
	unlessCSV := func(files []string) []string {
		others := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return extension(name) == ".csv" })
		if len(others) == 0 {
			return files
		}
		return others
	}
	for _, dir := range []string{path, filepath.Join(path, "data")} {
		entries, err := os.ReadDir(dir)
		if err != nil && dir == path {
			return nil, pathError(err)
		}
		var ofSplit []string
		for _, entry := range entries {
			name := entry.Name()
			if entry.IsDir() || formats[extension(name)] == nil || strings.HasPrefix(name, ".") {
				continue
			}
			all = append(all, filepath.Join(dir, name))
			if strings.HasPrefix(name, split+".") || strings.HasPrefix(name, split+"-") {
				ofSplit = append(ofSplit, filepath.Join(dir, name))
			}
		}
		if ofSplit = unlessCSV(ofSplit); len(ofSplit) > 0 {
			if slices.ContainsFunc(ofSplit, func(name string) bool { return extension(name) != extension(ofSplit[0]) }) {
				return nil, ambiguous(path, ofSplit)
			}
			return ofSplit, nil
		}
	}
	switch all = unlessCSV(all); len(all) {
	case 0:
		return nil, fmt.Errorf("%s holds no .jsonl, .json, .csv or .parquet file", path)
	case 1:
		return all, nil
	}
	return nil, ambiguous(path, all)
}

func ambiguous(dir string, files []string) error {
	return fmt.Errorf("%s holds several files of rows, so name one of them: %.600s", dir, strings.Join(files, ", "))
}

// pathError leaves out the name of the system call.
func pathError(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", e.Path, e.Err)
	}
	return err
}
