package providers

import "github.com/galley/galley/engine/plan"

func modalInfo() Info {
	return Info{
		ID:         "modal",
		Doc:        "Modal sandboxes",
		Sources:    []string{"image", "named_image", "snapshot"},
		Networks:   []string{plan.Public, plan.NoNetwork, plan.Allowlist},
		GPU:        true,
		Unenforced: []string{"storage_mb"},
	}
}
