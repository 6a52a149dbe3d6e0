package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// figure is a measured value.
type figure struct {
	// of is what was measured, if not galley.
	of    string
	value float64
	unit  string
}

func (f figure) String() string {
	decimals := max(0, 2-int(math.Floor(math.Log10(f.value))))
	return strings.TrimSpace(f.of + " " + strconv.FormatFloat(f.value, 'f', decimals, 64) + " " + f.unit)
}

// table holds lines of Markdown.
type table []string

func (t table) String() string {
	return "| work | galley | beside | ratio | target | met |\n|---|---|---|---|---|---|\n" + strings.Join(t, "\n") + "\n"
}

func (t *table) add(cells ...string) { *t = append(*t, "| "+strings.Join(cells, " | ")+" |") }

var yesOrNo = map[bool]string{true: "yes", false: "**no**"}

// note adds a figure that has no target.
func (t *table) note(work string, galley figure, beside ...figure) {
	t.add(work, galley.String(), list(beside), "", "", "")
}

// under adds a figure that must be below a limit.
func (t *table) under(work string, galley figure, limit float64, beside ...figure) {
	t.add(work, galley.String(), list(beside), "", fmt.Sprintf("under %v %s", limit, galley.unit), yesOrNo[galley.value < limit])
}

// within adds a figure that may be at most limit times another.
func (t *table) within(work string, galley, other figure, limit float64) {
	ratio := galley.value / other.value
	t.add(work, galley.String(), other.String(), fmt.Sprintf("%.2f", ratio), fmt.Sprintf("at most %v", limit), yesOrNo[ratio <= limit])
}

// beats adds a figure that must be some times better than each peer's. Less is better, but for a rate.
func (t *table) beats(work string, galley figure, times float64, peers ...figure) {
	if len(peers) == 0 {
		t.note(work, galley)
		return
	}
	least := math.Inf(1)
	for _, peer := range peers {
		ratio := peer.value / galley.value
		if strings.HasSuffix(galley.unit, "/s") {
			ratio = 1 / ratio
		}
		least = min(least, ratio)
	}
	t.add(work, galley.String(), list(peers), fmt.Sprintf("%.1f", least), fmt.Sprintf("at least %v", times), yesOrNo[least >= times])
}

func list(figures []figure) string {
	var texts []string
	for _, f := range figures {
		texts = append(texts, f.String())
	}
	return strings.Join(texts, ", ")
}
