package providers

import "github.com/galley/galley/engine/plan"

func daytonaInfo() Info {
	return Info{
		ID:       "daytona",
		Doc:      "Daytona sandboxes",
		Sources:  []string{"image", "snapshot"},
		Networks: []string{plan.Public, plan.NoNetwork, plan.Allowlist},
		GPU:      true,
	}
}
