package report

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"

	"github.com/galley/galley/engine/results"
)

// step is a turn of the conversation between an agent and its model.
type step struct {
	Source, Message string
	Calls, Results  []string
}

// readSteps reads an ATIF trajectory, keeping about limit bytes of it. It returns nil for anything else.
func readSteps(dir fs.FS, limit int) []step {
	f, err := dir.Open(results.TrajectoryFile)
	if err != nil {
		return nil
	}
	defer f.Close()
	var trajectory struct {
		Steps []struct {
			Source    string
			Message   json.RawMessage
			ToolCalls []struct {
				Name      string `json:"function_name"`
				Arguments json.RawMessage
			} `json:"tool_calls"`
			Observation struct {
				Results []struct{ Content json.RawMessage }
			}
		}
	}
	if json.NewDecoder(io.LimitReader(f, 64<<20)).Decode(&trajectory) != nil {
		return nil
	}
	each := max(200, limit/(2*max(1, len(trajectory.Steps))))
	var steps []step
	for _, s := range trajectory.Steps {
		out := step{Source: s.Source, Message: shorten(textOf(s.Message), each)}
		for _, call := range s.ToolCalls {
			out.Calls = append(out.Calls, shorten(fmt.Sprintf("%s: %s", call.Name, textOf(call.Arguments)), each))
		}
		for _, result := range s.Observation.Results {
			out.Results = append(out.Results, shorten(textOf(result.Content), each))
		}
		steps = append(steps, out)
	}
	return steps
}

// textOf returns a string, or the one string that an object holds, as it is; anything else stays JSON.
func textOf(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	var object map[string]string
	if json.Unmarshal(raw, &object) == nil && len(object) == 1 {
		for _, text := range object {
			return text
		}
	}
	return string(raw)
}
