package providers

import (
	"slices"
	"strings"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/settings"
)

func dockerInfo() Info {
	return Info{
		ID:       "docker",
		Doc:      "containers on a Docker engine",
		Sources:  []string{"image", "dockerfile"},
		Networks: []string{plan.Public, plan.NoNetwork, plan.Allowlist},
		Fields: []string{
			FieldSetup, FieldFiles, FieldBuild, FieldBuildContext, FieldBuildTarget, FieldVolumeMounts, FieldHostMounts, FieldReadOnlyMounts,
			FieldServices, FieldCommand, FieldContainer,
		},
		SwitchesNetwork: true,
		KeepsFiles:      true,
		KeepsImages:     true,
		OpensTerminals:  true,
		GPU:             true,
		NoQuota:         true,
		Unenforced:      []string{"storage_mb"},
		Params: []Param{
			{
				Name: "docker_network", Doc: "the Docker network that a public sandbox joins (default: the engine's bridge)",
				Consent: "host, and a value with a colon, such as container:NAME",
			},
			{Name: "runtime", Doc: "the container runtime, such as runsc (default: the engine's)"},
			{Name: "ignore_entrypoint", Doc: "true to start without the image's ENTRYPOINT"},
			{Name: "pids_limit", Doc: "the most processes and threads in a sandbox, or 0 for no limit (default: 256 for each of the engine's CPUs, and at least 4096)"},
			{Name: "gpu_ids", Doc: "the numbers of the GPUs that sandboxes may have, such as [2, 3] (default: all of the engine's)"},
			{Name: "shm_size", Doc: `the size of /dev/shm, such as "2g" (default: the engine's, 64 MiB)`},
			{Name: "cap_add", Doc: "more Linux capabilities, such as [SYS_PTRACE]", Consent: "each capability"},
			{Name: "devices", Doc: "devices of the host's, each as PATH[:PATH_IN_SANDBOX][:PERMISSIONS]", Consent: "each PATH"},
			{Name: "extra_hosts", Doc: "more addresses for /etc/hosts, by name", Consent: "the address host-gateway"},
		},
		Rules: checkDocker, Opens: accessOnDocker, FixedNetwork: fixedOnDocker,
	}
}

func fixedOnDocker(p plan.Plan) string {
	if name, _ := p.ProviderParams["docker_network"].(string); name == "host" || strings.HasPrefix(name, "container:") {
		return "docker cannot move a running container to or from the docker_network " + name
	}
	return ""
}

func checkDocker(spec Spec, f *Findings) {
	params, err := settings.ReadDocker(spec.Plan.ProviderParams)
	if err != nil {
		f.Refuse("provider_params: %v", err)
	}
	if len(params.ExtraHosts) > 0 && strings.HasPrefix(params.Network, "container:") {
		f.Refuse("extra_hosts cannot be used with the docker_network %s, whose /etc/hosts the sandbox shares", params.Network)
	}
	if _, both := spec.Plan.Mounts["/dev/shm"]; both && params.ShmBytes > 0 {
		f.Refuse("shm_size cannot be used with a mount at /dev/shm")
	}
	if len(spec.Plan.Services) > 0 && (params.Network == "host" || strings.Contains(params.Network, ":")) {
		f.Refuse("services need networks of their own, and a container on the docker_network %s can join no other", params.Network)
	}
	if why := params.CannotFilter(); why != "" && spec.Plan.Network.Mode == plan.Allowlist {
		f.Refuse("docker cannot enforce network.allowed_hosts %s", why)
	}
	if !plan.SameNetwork(spec.Plan.Network, plan.Network{}) {
		warnOfWaysOut(spec.Plan, params, f)
	}
	r := spec.Plan.Resources
	if r.GPU > 0 && len(r.GPUTypes) > 0 {
		f.Warn("docker cannot choose by resources.gpu_types: it gives whichever GPUs the machine has")
	}
	if limit := r.KillLimitMB(); limit > 0 && limit < 6 {
		f.Refuse("docker needs at least 6 MiB of memory, and the plan has %d (sizes are in MiB; or write \"%dG\")", limit, limit)
	}
	if r.CPU > 0 && r.CPU < 0.01 {
		f.Refuse("docker needs at least 0.01 CPUs")
	}
}

var (
	// escapes are the capabilities with which root can leave a container. NET_ADMIN rules only the container's own network.
	escapes = []string{"ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_BOOT", "DAC_READ_SEARCH", "BPF"}
	// offlineDevices are known to lead to no other machine.
	offlineDevices = []string{"/dev/fuse", "/dev/kvm", "/dev/net/tun", "/dev/dri", "/dev/kfd", "/dev/null", "/dev/zero"}
	// socketPlaces hold the sockets of a machine's services, the engine's among them.
	socketPlaces = []string{"/run", "/var/run"}
)

// warnOfWaysOut names what a sandbox whose network is not public could still get out by.
func warnOfWaysOut(p plan.Plan, params settings.Docker, f *Findings) {
	for _, c := range containersOf(&p) {
		if c.Privileged || c.Pid == "host" {
			f.Warn("%s may not hold: %s is privileged or sees the host's processes, so its root can leave it", p.Network.Mode, c.field)
		}
		read, _ := settings.ReadContainer(c.Container) // which has been checked
		params.Capabilities, params.Devices = slices.Concat(params.Capabilities, c.CapAdd), slices.Concat(params.Devices, read.Devices)
		for _, v := range c.Mounted() {
			warnOfSockets(p.Network.Mode, v.Host, f)
		}
	}
	for _, name := range params.Capabilities {
		if slices.Contains(escapes, name) {
			f.Warn("%s may not hold: cap_add has %s, with which root can leave its container", p.Network.Mode, name)
		}
	}
	for _, d := range params.Devices {
		if !slices.ContainsFunc(offlineDevices, func(known string) bool { return Within(d.Host, known) }) {
			f.Warn("%s may not hold: it does not cover what the device %s reaches", p.Network.Mode, d.Host)
		}
	}
	for _, target := range sortedTargets(p) {
		warnOfSockets(p.Network.Mode, p.Mounts[target].Host, f)
	}
}

func warnOfSockets(mode, host string, f *Findings) {
	overlaps := func(dir string) bool { return Within(host, dir) || Within(dir, host) }
	if host != "" && (strings.HasSuffix(host, ".sock") || slices.ContainsFunc(socketPlaces, overlaps)) {
		f.Warn("%s may not hold: it does not cover the sockets at the host's %s", mode, host)
	}
}

func accessOnDocker(given plan.Params) (all []Access) {
	params, _ := settings.ReadDocker(given)
	// Podman has more such values than Docker's container:NAME, as ns:PATH. No network's name has a colon.
	if params.Network == "host" || strings.Contains(params.Network, ":") {
		all = append(all, ParamAccess("docker_network", "the network "+params.Network))
	}
	for _, name := range params.Capabilities {
		all = append(all, ParamAccess("cap_add", "the capability "+name))
	}
	for _, d := range params.Devices {
		all = append(all, Access{Field: paramField("devices"), Host: d.Host, ReadOnly: !strings.Contains(d.Permissions, "w")})
	}
	for _, h := range params.ExtraHosts {
		if h.Address == settings.HostGateway {
			all = append(all, ParamAccess("extra_hosts", "the host's own address"))
		}
	}
	return all
}
