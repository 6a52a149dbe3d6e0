package rows

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"

	"github.com/galley/galley/engine/csvfile"
	"github.com/galley/galley/engine/internal/textfile"
)

func readCSV(f *os.File, visit func(Row) error) error {
	if info, err := f.Stat(); err == nil && info.Size() > maxTextFile {
		return fmt.Errorf("%s is larger than the limit of %s", filepath.Base(f.Name()), units.BytesSize(maxTextFile))
	}
	text := func() io.Reader { return &unixLines{from: textOf(f)} }
	if err := textfile.CheckStream(f.Name(), text()); err != nil {
		return pathError(err)
	}
	var visitErr error
	line, err := csvfile.Read(text, func(read csvfile.Row) error {
		row := Row{Place: fmt.Sprintf("%s:%d", f.Name(), read.Line), Fields: map[string]any{}, names: read.Names}
		for i, name := range read.Names {
			row.Fields[name] = strings.Clone(read.Cells[i]) // or a cell that is kept would keep its whole row
		}
		if read.Err != nil {
			row.Err = row.Errorf("%w", read.Err)
		}
		visitErr = visit(row)
		return visitErr
	})
	if err != nil && visitErr == nil {
		return fmt.Errorf("%s:%d: %w", f.Name(), line, err)
	}
	return err
}

// unixLines ends every line in \n.
type unixLines struct {
	from        io.Reader
	afterReturn bool
}

func (u *unixLines) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	if !u.afterReturn && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !u.afterReturn {
			kept = append(kept, c)
		}
		u.afterReturn = c == '\r'
	}
	return len(kept), err
}
