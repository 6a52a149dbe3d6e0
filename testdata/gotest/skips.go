package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// lack matches the message of testenv.Lack: what a test needs, and how to supply it.
var lack = regexp.MustCompile(`(?m)^\s*\S+\.go:\d+: needs (.+): (.+)$`)

// skips groups the skipped tests by the way to supply what they lack. The key "" has those that lack nothing.
type skips map[string]group

type group struct {
	what  string
	tests int
}

// add counts a skipped test, given its output.
func (s skips) add(output string) {
	var what, how string
	if found := lack.FindStringSubmatch(output); found != nil {
		what, how = found[1], found[2]
	}
	// Tests may word one need in several ways. The order of the tests must not decide which is shown.
	s[how] = group{max(s[how].what, what), s[how].tests + 1}
}

func (s skips) String() string {
	if len(s) == 0 {
		return "\nNo test was skipped.\n"
	}
	var text strings.Builder
	text.WriteString("\nSkipped tests, by what they need (docs/architecture.md#testing says more):\n")
	for _, how := range slices.SortedFunc(maps.Keys(s), func(a, b string) int {
		return cmp.Or(s[b].tests-s[a].tests, cmp.Compare(a, b))
	}) {
		if how != "" {
			fmt.Fprintf(&text, "%5d  %s: %s\n", s[how].tests, s[how].what, how)
		}
	}
	if others := s[""].tests; others > 0 {
		fmt.Fprintf(&text, "%5d  nothing, as they do not apply here: TESTFLAGS=-v says why\n", others)
	}
	return text.String()
}
