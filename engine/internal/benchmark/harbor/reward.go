package harbor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/textfile"
)

// The files in which tests leave their judgement. The first wins.
const (
	rewardJSON = "/logs/verifier/reward.json"
	rewardText = "/logs/verifier/reward.txt"
)

var rewardFiles = []string{rewardJSON, rewardText}

const maxReward = 1 << 20

// parseRewards makes a verdict of the reward files that exist, given by name.
func parseRewards(files map[string][]byte) (benchmark.Verdict, error) {
	file, parse := rewardJSON, parseJSONReward
	if _, ok := files[file]; !ok {
		file, parse = rewardText, parseTextReward
	}
	content, ok := files[file]
	if !ok {
		return benchmark.Verdict{}, fmt.Errorf("the tests wrote no reward to %s", file)
	} else if len(content) > maxReward {
		return benchmark.Verdict{}, fmt.Errorf("%s is larger than the limit of 1MiB", file)
	}
	decoded, _ := io.ReadAll(textfile.NewReader(bytes.NewReader(content))) // nothing in memory fails to be read
	text := strings.TrimSpace(string(decoded))
	if text == "" {
		return benchmark.Verdict{}, fmt.Errorf("%s is empty", file)
	}
	verdict, err := parse(text)
	if err != nil {
		return benchmark.Verdict{}, fmt.Errorf("%s holds %.200q: %w", file, text, err)
	}
	if verdict.Score < 1 {
		verdict.Reason = fmt.Sprintf("reward %v", verdict.Score)
	}
	return verdict, nil
}

func parseTextReward(text string) (benchmark.Verdict, error) {
	score, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(score) || math.IsInf(score, 0) {
		return benchmark.Verdict{}, errors.New("want one finite number")
	}
	return benchmark.Verdict{Score: score}, nil
}

// parseJSONReward takes the score from the key "reward", or from the only key.
func parseJSONReward(text string) (benchmark.Verdict, error) {
	var rewards map[string]any
	if json.Unmarshal([]byte(text), &rewards) != nil || len(rewards) == 0 {
		return benchmark.Verdict{}, errors.New(`want an object of numbers, such as {"reward": 1}`)
	}
	main := "reward"
	for _, key := range slices.Sorted(maps.Keys(rewards)) {
		if _, ok := rewards[key].(float64); !ok {
			return benchmark.Verdict{}, fmt.Errorf("%.80q is not a number", key)
		} else if len(rewards) == 1 {
			main = key
		}
	}
	score, ok := rewards[main].(float64)
	if !ok {
		return benchmark.Verdict{}, errors.New(`with several numbers, the score must have the key "reward"`)
	}
	return benchmark.Verdict{Score: score, Detail: map[string]any{"rewards": rewards}}, nil
}
