package harbor

import (
	"encoding/json"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRewards(t *testing.T) {
	type files = map[string][]byte
	text := func(s string) files { return files{rewardText: []byte(s)} }
	object := func(s string) files { return files{rewardJSON: []byte(s), rewardText: []byte("0.125")} }
	for _, tt := range []struct {
		files files
		score float64
		err   string
	}{
		{files: text("1\r\n"), score: 1},
		{files: text(" 0.5 "), score: 0.5},
		{files: text("\uFEFF-2"), score: -2},
		{files: object(`{"reward": 1, "tests": 40}`), score: 1},
		{files: object(`{"accuracy": 0.75}`), score: 0.75},
		{err: "the tests wrote no reward to /logs/verifier/reward.txt"},
		{files: text("\n"), err: "reward.txt is empty"},
		{files: text("nan"), err: `reward.txt holds "nan": want one finite number`},
		{files: text("1e999"), err: `holds "1e999"`},
		{files: text("0\n1"), err: `holds "0\n1"`},
		{files: text("Traceback (most\xff"), err: `holds "Traceback (most\xff"`},
		{files: text("1" + strings.Repeat(" ", maxReward)), err: "larger than the limit"},
		{files: object(""), err: "reward.json is empty"},
		{files: object("1"), err: "want an object of numbers"},
		{files: object(`{"reward": NaN}`), err: "want an object of numbers"},
		{files: object(`{"reward": "1"}`), err: `"reward" is not a number`},
		{files: object(`{"a": 1, "b": 0}`), err: `the score must have the key "reward"`},
	} {
		verdict, err := parseRewards(tt.files)
		if tt.err != "" {
			require.ErrorContains(t, err, tt.err)
			continue
		}
		require.NoError(t, err)
		assert.InDelta(t, tt.score, verdict.Score, 0)
		assert.Equal(t, tt.score < 1, verdict.Reason != "")
	}
}

func FuzzRewards(f *testing.F) {
	f.Add([]byte(`{"reward": 1, "tests": 40}`))
	f.Add([]byte("0.5\r\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, file := range rewardFiles {
			verdict, _ := parseRewards(map[string][]byte{file: content})
			_, err := json.Marshal(verdict)
			require.NoError(t, err, "a verdict can be stored")
		}
	})
}

var workdirs = map[string]string{
	"FROM a":                             "",
	"FROM a\r\nworkdir \"/my app/\"\r\n": "/my app",
	"FROM a\nWORKDIR /app\nWORKDIR src":  "/app/src",
	"FROM a\nWORKDIR src":                "",
	"FROM a\nWORKDIR /a\nWORKDIR $HOME":  "",
	"FROM a\nWORKDIR /build\nFROM b":     "",
	"FROM --platform=x a AS Base\nWORKDIR /a\nFROM b\nWORKDIR /b\nFROM base":   "/a",
	"FROM a\nWORKDIR \\\n# why\n  /a\n# WORKDIR /b":                            "/a",
	"FROM a\nWORKDIR /a\nRUN echo \\\n  WORKDIR /b":                            "/a",
	"FROM a\nWORKDIR /a\nRUN python <<'EOF'\nfrom os import x\nEOF\nWORKDIR b": "/a/b",
}

func TestFinalWorkdir(t *testing.T) {
	for dockerfile, want := range workdirs {
		assert.Equal(t, want, finalWorkdir(dockerfile), dockerfile)
	}
}

func FuzzFinalWorkdir(f *testing.F) {
	for dockerfile := range workdirs {
		f.Add(dockerfile)
	}
	f.Fuzz(func(t *testing.T, dockerfile string) {
		if dir := finalWorkdir(dockerfile); dir != "" {
			assert.Equal(t, path.Join("/", dir), dir)
		}
	})
}

func TestArtifactPatterns(t *testing.T) {
	item := artifact{exclude: []string{"*.tmp", "cache/", "./a/b"}}
	for name, want := range map[string]bool{
		"out/x/y.tmp": true, "out/cache/y": true, "out/a/b/c": true, "out/cached": false, "out/a/c/b": false,
	} {
		assert.Equal(t, want, item.excludes(name), name)
	}
}
