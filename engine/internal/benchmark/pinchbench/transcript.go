package pinchbench

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"
)

// event is an entry of a transcript in OpenClaw's form, which tasks' checks read.
type event struct {
	Type    string  `json:"type"`
	Message message `json:"message"`
}

type message struct {
	// Role is user, assistant or toolResult.
	Role       string `json:"role"`
	Content    []item `json:"content"`
	ToolCallID string `json:"toolCallId,omitempty"`
	ToolName   string `json:"toolName,omitempty"`
}

type item struct {
	// Type is text or toolCall.
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Arguments is OpenClaw's key. Params holds the same, as it is the key that checks read.
	Arguments map[string]any `json:"arguments,omitzero"`
	Params    map[string]any `json:"params,omitzero"`
}

// trajectory is what a transcript needs of an ATIF file.
type trajectory struct {
	Steps []struct {
		Source    string   `json:"source"`
		Message   atifText `json:"message"`
		ToolCalls []struct {
			ID        string         `json:"tool_call_id"`
			Name      string         `json:"function_name"`
			Arguments map[string]any `json:"arguments"`
		} `json:"tool_calls"`
		Observation struct {
			Results []struct {
				CallID  string   `json:"source_call_id"`
				Content atifText `json:"content"`
			} `json:"results"`
		} `json:"observation"`
	} `json:"steps"`
}

// atifText is a string, or a list of parts of which some are text.
type atifText string

func (t *atifText) UnmarshalJSON(data []byte) error {
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(t))
	}
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
	}
	*t = atifText(text.String())
	return nil
}

// readTranscript converts the trajectory in a file. With no such file, it makes do with the prompts and the answer.
func readTranscript(file string, prompts []string, answer string) ([]event, error) {
	data, err := os.ReadFile(file)
	if err == nil {
		return convert(data)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var events transcript
	for _, prompt := range prompts {
		events.add(message{Role: "user", Content: text(prompt)})
	}
	events.add(message{Role: "assistant", Content: text(answer)})
	return events, nil
}

func convert(atif []byte) ([]event, error) {
	var t trajectory
	if json.Unmarshal(atif, &t) != nil {
		return nil, errors.New("trajectory.json is not in the ATIF format")
	}
	events := transcript{}
	for _, step := range t.Steps {
		role := map[string]string{"user": "user", "agent": "assistant"}[step.Source]
		if role == "" {
			continue
		}
		content, tools := text(string(step.Message)), map[string]string{}
		for _, call := range step.ToolCalls {
			tools[call.ID] = call.Name
			content = append(content, item{
				Type: "toolCall", ID: call.ID, Name: call.Name, Arguments: call.Arguments, Params: call.Arguments,
			})
		}
		events.add(message{Role: role, Content: content})
		for _, result := range step.Observation.Results {
			events.add(message{
				Role: "toolResult", Content: text(string(result.Content)),
				ToolCallID: result.CallID, ToolName: tools[result.CallID],
			})
		}
	}
	return events, nil
}

type transcript []event

// add drops an empty message, which a check could take for a reply.
func (t *transcript) add(m message) {
	if len(m.Content) > 0 {
		*t = append(*t, event{Type: "message", Message: m})
	}
}

func text(s string) []item {
	if strings.TrimSpace(s) == "" {
		return nil
	}
	return []item{{Type: "text", Text: s}}
}
