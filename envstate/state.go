package envstate

import "github.com/galley/galley/envstate/internal/files"

// State is the record of an environment. It holds no secret.
type State struct {
	Version int    `json:"version"`
	Type    string `json:"type"`
	// Status is "creating", "ready", "not_ready" or "failed".
	Status  string  `json:"status"`
	Error   string  `json:"error,omitempty"`
	Tool    Tool    `json:"tool"`
	Runtime Runtime `json:"runtime"`
	// Previous are the Runtimes that were replaced and not yet deleted.
	Previous []Runtime `json:"previous_runtimes,omitempty"`
	// CreatedRole is the IAM role that galley made, if it made one.
	CreatedRole string `json:"created_role,omitempty"`
	CreatedAt   string `json:"created_at,omitempty"`
	UpdatedAt   string `json:"updated_at,omitempty"`
}

// The values of State.Status.
const (
	statusCreating = "creating"
	statusReady    = "ready"
	statusNotReady = "not_ready"
	statusFailed   = "failed"
)

// Tool is the record of a Tool. Its status is in the back end's words.
type Tool struct {
	ID       string `json:"id,omitempty"`
	Status   string `json:"status,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
}

// Runtime is the record of a Runtime. It has a name before it has an id.
type Runtime struct {
	ID       string `json:"id,omitempty"`
	Name     string `json:"name,omitempty"`
	Status   string `json:"status,omitempty"`
	ToolID   string `json:"tool_id,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	RoleName string `json:"role_name,omitempty"`
	// Backend is "agentkit" or "docker". Only AgentKit has clouds and regions.
	Backend string `json:"backend,omitempty"`
	Cloud   string `json:"cloud,omitempty"`
	Region  string `json:"region,omitempty"`
}

// withState passes on err, beside the part of the file that callers may see.
func withState(s *files.State, err error) (*State, error) {
	state := &State{
		Version: s.Version, Type: s.Type, Status: s.Status, Error: s.Error, Tool: Tool(s.Tool), Runtime: runtimeOf(s.Runtime),
		CreatedRole: s.CreatedRole, CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt,
	}
	for _, previous := range s.Previous {
		state.Previous = append(state.Previous, runtimeOf(previous))
	}
	return state, err
}

func runtimeOf(r files.Runtime) Runtime {
	return Runtime{
		ID: r.ID, Name: r.Name, Status: r.Status, ToolID: r.ToolID, ImageURL: r.ImageURL, RoleName: r.RoleName,
		Backend: r.Backend, Cloud: r.Cloud, Region: r.Region,
	}
}
