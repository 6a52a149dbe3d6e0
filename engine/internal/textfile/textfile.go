// Package textfile reads the text files that users give us, as their editors save them.
package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/docker/go-units"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader drops a byte order mark, and turns UTF-16 that has one into UTF-8. Other bytes pass as they are.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read returns a file's text through [NewReader], refusing more than limit bytes.
func Read(fsys fs.FS, name string, limit int64) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(NewReader(f), limit+1))
	if err == nil && int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s", name, units.BytesSize(float64(limit)))
	}
	return text, err
}

// Check refuses text that is not UTF-8, or holds a NUL, naming the file and the line.
func Check(name, text string) error { return CheckStream(name, strings.NewReader(text)) }

// CheckStream is [Check] for text that is too large to hold.
func CheckStream(name string, text io.Reader) error {
	lines := bufio.NewReader(text)
	for number := 1; ; number++ {
		line, err := lines.ReadString('\n')
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
			return fmt.Errorf("%s:%d: not UTF-8 text (save the file as UTF-8)", name, number)
		case err != nil:
			return nil
		}
	}
}
