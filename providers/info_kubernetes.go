package providers

import "github.com/galley/galley/engine/plan"

func kubernetesInfo() Info {
	return Info{
		ID:       "kubernetes",
		Doc:      "one Pod for each sandbox, on a Kubernetes cluster",
		Sources:  []string{"image"},
		Networks: []string{plan.Public, plan.NoNetwork},
		GPU:      true,
	}
}
