package settings

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/galley/galley/engine/plan"
)

// Daytona holds the parameters of the provider daytona.
type Daytona struct {
	Target         string            `json:"target"`
	Labels         map[string]string `json:"labels"`
	CallsPerMinute int               `json:"calls_per_minute"`
}

// ReadDaytona decodes the parameters and fills in the defaults.
func ReadDaytona(params plan.Params) (Daytona, error) {
	d := Daytona{CallsPerMinute: 10_000}
	err := params.Decode(&d)
	if err == nil && d.CallsPerMinute < 60 {
		err = fmt.Errorf("calls_per_minute: want at least 60, got %d", d.CallsPerMinute)
	}
	return d, err
}

// DaytonaGPUs are the kinds that Daytona's API names.
var DaytonaGPUs = []string{"B200", "B300", "H100", "H200", "L40S", "MI355X", "RTX-4090", "RTX-5090", "RTX-PRO-6000"}

// DaytonaSize is a sandbox's size in Daytona's whole units. Zero leaves a figure to Daytona.
type DaytonaSize struct {
	CPU, MemoryGiB, DiskGiB, GPU int64
	// GPUTypes are those of the plan's that Daytona has, in the same order.
	GPUTypes []string
}

// SizeOnDaytona rounds up. Daytona has one figure for memory, so that is the kill limit.
func SizeOnDaytona(r plan.Resources) DaytonaSize {
	size := DaytonaSize{
		CPU: int64(math.Ceil(r.CPU)), MemoryGiB: Whole(r.KillLimitMB(), 1024), DiskGiB: Whole(r.StorageMB, 1024), GPU: r.GPU,
	}
	for _, kind := range r.GPUTypes {
		if kind = strings.ToUpper(kind); r.GPU > 0 && slices.Contains(DaytonaGPUs, kind) {
			size.GPUTypes = append(size.GPUTypes, kind)
		}
	}
	return size
}
