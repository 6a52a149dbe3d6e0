package providers

import "github.com/galley/galley/engine/plan"

func dockerInfo() Info {
	return Info{
		ID:              "docker",
		Doc:             "containers on a Docker engine",
		Sources:         []string{"image", "dockerfile"},
		Networks:        []string{plan.Public, plan.NoNetwork},
		SwitchesNetwork: true,
		GPU:             true,
		NoQuota:         true,
		Unenforced:      []string{"storage_mb"},
		Params: []Param{
			{"docker_network", "the Docker network that a public sandbox joins (default: the engine's bridge)"},
			{"runtime", "the container runtime, such as runsc (default: the engine's)"},
			{"ignore_entrypoint", "true to start without the image's ENTRYPOINT"},
		},
		check: checkDocker,
	}
}

func checkDocker(spec Spec, f *Findings) {
	var params struct {
		Network          string `json:"docker_network"`
		Runtime          string `json:"runtime"`
		IgnoreEntrypoint bool   `json:"ignore_entrypoint"`
	}
	if err := spec.Plan.ProviderParams.Decode(&params); err != nil {
		f.refuse("provider_params: %v", err)
	}
	r := spec.Plan.Resources
	if r.GPU > 0 && len(r.GPUTypes) > 0 {
		f.warn("docker cannot choose by resources.gpu_types: it gives whichever GPUs the machine has")
	}
	if limit := r.KillLimitMB(); limit > 0 && limit < 6 {
		f.refuse("docker needs at least 6 MiB of memory, and the plan has %d (sizes are in MiB; or write \"%dG\")", limit, limit)
	}
	if r.CPU > 0 && r.CPU < 0.01 {
		f.refuse("docker needs at least 0.01 CPUs")
	}
}
