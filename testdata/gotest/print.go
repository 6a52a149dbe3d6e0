package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// An event is a line of go test -json.
type event struct{ Action, Package, Test, Output string }

// A printer turns events back into go test's usual output, and counts the skips among them.
type printer struct {
	out           io.Writer
	json, verbose bool
	// held has each running package's output, less that of the tests that have passed or were skipped.
	held  map[string][]event
	skips skips
}

func newPrinter(args []string, out io.Writer) *printer {
	has := func(flags string) bool {
		return slices.ContainsFunc(args, regexp.MustCompile(`^--?(test\.)?(`+flags+`)$`).MatchString)
	}
	return &printer{
		out: out, held: map[string][]event{}, skips: skips{},
		json: has(`json(=true)?`), verbose: has(`v(=true)?|(bench|fuzz|list)(=.*)?`),
	}
}

func (p *printer) print(events io.Reader) error {
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		var e event
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil || p.json {
			fmt.Fprintln(p.out, lines.Text())
		}
		p.take(e)
	}
	return lines.Err()
}

func (p *printer) take(e event) {
	quiet := !p.json && !p.verbose
	if !p.json && (p.verbose || e.Action == "build-output") {
		fmt.Fprint(p.out, e.Output)
	}
	held := p.held[e.Package]
	switch {
	case e.Action == "output":
		held = append(held, e)
	case e.Test != "" && (e.Action == "pass" || e.Action == "skip"):
		if e.Action == "skip" {
			p.skips.add(outputOf(e.Test, held))
		}
		held = slices.DeleteFunc(held, func(h event) bool { return h.Test == e.Test })
	case e.Test == "" && e.Action == "fail" && quiet:
		fmt.Fprint(p.out, failures(held))
	case e.Test == "" && (e.Action == "pass" || e.Action == "skip") && quiet && len(held) > 0:
		fmt.Fprint(p.out, held[len(held)-1].Output) // the line that starts with ok or ?
	}
	p.held[e.Package] = held
}

// failures returns a failed package's output: each test that failed or never ended, and then the package's own lines.
func failures(held []event) string {
	var tests []string
	for _, e := range held {
		if e.Test != "" && !slices.Contains(tests, e.Test) {
			tests = append(tests, e.Test)
		}
	}
	var text strings.Builder
	for _, test := range append(tests, "") {
		text.WriteString(outputOf(test, held))
	}
	return text.String()
}

// progress matches the lines that only -v prints.
var progress = regexp.MustCompile(`^=== (RUN|PAUSE|CONT|NAME) `)

// outputOf returns what one test printed, with its verdict first, as it is without -v.
func outputOf(test string, held []event) string {
	var verdict, log strings.Builder
	for _, e := range held {
		switch {
		case e.Test != test || progress.MatchString(e.Output):
		case strings.HasPrefix(e.Output, "--- FAIL: "+test+" "):
			verdict.WriteString(strings.Repeat("    ", strings.Count(test, "/")) + e.Output)
		default:
			log.WriteString(e.Output)
		}
	}
	return verdict.String() + log.String()
}
