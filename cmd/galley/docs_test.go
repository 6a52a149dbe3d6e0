package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const readme = "../../README.md"

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func pages(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	return append(pages, readme)
}

func readPage(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return string(text)
}

func TestDocsLinksResolve(t *testing.T) {
	links := regexp.MustCompile(`\]\(([^)\s:]+)\)`) // with no scheme
	for _, page := range pages(t) {
		for _, link := range links.FindAllStringSubmatch(fenced.ReplaceAllString(readPage(t, page), ""), -1) {
			name, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if name != "" {
				target = filepath.Join(filepath.Dir(page), name)
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "a link in %s", page) && anchor != "" {
				assert.Contains(t, anchors(readPage(t, target)), anchor, "%s links to %s", page, link[1])
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(text string) (names []string) {
	dropped := regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestDocsAreAllInTheReadme(t *testing.T) {
	text := readPage(t, readme)
	for _, page := range pages(t) {
		if link := "(docs/" + filepath.Base(page) + ")"; page != readme && !strings.Contains(text, link) {
			t.Errorf("the README has no link %s", link)
		}
	}
}
