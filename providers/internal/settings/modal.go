package settings

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/galley/galley/engine/plan"
)

// Modal holds the parameters of the provider modal.
type Modal struct {
	App            string            `json:"app_name"`
	Environment    string            `json:"environment_name"`
	RegistrySecret string            `json:"registry_secret_name"`
	Regions        []string          `json:"region"`
	Cloud          string            `json:"cloud"`
	Runtime        string            `json:"runtime"`
	Tags           map[string]string `json:"tags"`
}

// ReadModal decodes the parameters and fills in the defaults. One region may stand for a list of one.
func ReadModal(params plan.Params) (Modal, error) {
	if one, ok := params["region"].(string); ok {
		params = maps.Clone(params)
		params["region"] = []string{one}
	}
	var m Modal
	err := params.Decode(&m)
	m.App = cmp.Or(m.App, "galley")
	return m, err
}

// Modal's fixed limits.
const (
	ModalMinCPU      = 0.125
	ModalMinMemoryMB = 128
	ModalMaxLifetime = 24 * time.Hour
)

// ModalSize is a sandbox's size as Modal takes it. Zero leaves a figure to Modal.
type ModalSize struct {
	// CPU is both the request and the cap.
	CPU                     float64
	MemoryMB, MemoryLimitMB int64
	// GPU is a kind and a count, such as "H100:2".
	GPU string
}

// SizeOnModal raises what is below Modal's minimum, and takes the first of the plan's kinds of GPU.
func SizeOnModal(r plan.Resources) ModalSize {
	var size ModalSize
	if r.CPU > 0 {
		size.CPU = max(r.CPU, ModalMinCPU)
	}
	if r.KillLimitMB() > 0 {
		size.MemoryMB, size.MemoryLimitMB = max(r.MemoryMB, ModalMinMemoryMB), max(r.KillLimitMB(), ModalMinMemoryMB)
	}
	if r.GPU > 0 {
		size.GPU = fmt.Sprintf("%s:%d", cmp.Or(cmp.Or(r.GPUTypes...), "ANY"), r.GPU)
	}
	return size
}
