package providers

import (
	"fmt"
	"slices"

	"github.com/galley/galley/engine/plan"
)

// Info is what a provider can do.
type Info struct {
	ID  string `json:"id"`
	Doc string `json:"doc"`
	// Sources are the plan's source keys that it can start from. With none, it has no images at all.
	Sources  []string `json:"sources,omitempty"`
	Networks []string `json:"networks"`
	// Fields are the parts of a plan, such as [FieldSetup], that it carries out and others may not.
	Fields []string `json:"fields,omitempty"`
	// SwitchesNetwork is true if its sandboxes are of type [NetworkSwitcher].
	SwitchesNetwork bool `json:"switches_network,omitempty"`
	// SwitchDependsOnAccount is true if some accounts or clusters refuse that change.
	SwitchDependsOnAccount bool `json:"-"`
	// KeepsFiles is true if its sandboxes are of type [FileKeeper].
	KeepsFiles bool `json:"keeps_files,omitempty"`
	// KeepsImages is true if it is of type [ImageKeeper].
	KeepsImages bool `json:"-"`
	// OpensTerminals is true if its sandboxes are of type [TerminalOpener].
	OpensTerminals bool `json:"opens_terminals,omitempty"`
	// OnHost is true if commands run on the user's own machine, as the user, with no image.
	OnHost bool `json:"on_host,omitempty"`
	GPU    bool `json:"gpu,omitempty"`
	// Unenforced are the keys of the plan's resources that it accepts but does not hold a sandbox to.
	Unenforced []string `json:"unenforced,omitempty"`
	// StartsPerSecond is the default limit on new sandboxes, or 0 for none.
	StartsPerSecond float64 `json:"starts_per_second,omitempty"`
	// NoQuota is true if nothing caps the number of sandboxes, so that one may start while another is being removed.
	NoQuota bool    `json:"no_quota,omitempty"`
	Params  []Param `json:"params,omitempty"`

	// The functions may be nil. They are called while planning, perhaps at once, so they reach no service.

	// Rules adds those that the fields above cannot state, the types of parameters' values among them. It sees only
	// plans that passed the rest.
	Rules func(spec Spec, f *Findings) `json:"-"`
	// Opens returns what the parameters open to a sandbox. It is called only if one that has a Consent is set.
	// Without it, every value of such a parameter needs consent.
	Opens func(params plan.Params) []Access `json:"-"`
	// FixedNetwork says what in a plan keeps its sandbox's network from changing, if anything does.
	FixedNetwork func(p plan.Plan) string `json:"-"`
}

// Param is a key that a provider takes in --env-params and provider_params. Plans are printed, so its value is
// hidden only if it counts as a secret, as that of api_token does by its name.
type Param struct {
	Name string `json:"name"`
	Doc  string `json:"doc"`
	// Consent says which of its values open the host or the cluster's secrets, and so need the user's consent.
	Consent string `json:"consent,omitempty"`
}

// All returns the built-in providers.
func All() []Info {
	return []Info{dockerInfo(), hostProcessInfo(), modalInfo(), daytonaInfo(), kubernetesInfo()}
}

// paramNames returns the names of the provider's parameters.
func (info Info) paramNames() []string {
	var names []string
	for _, param := range info.Params {
		names = append(names, param.Name)
	}
	return names
}

// Findings are what a provider has to say of a plan. They do not name the task, so that like ones can be grouped.
type Findings struct {
	Refusals, Warnings []string
	// curable are the refusals that are yet to get advice.
	curable []string
}

// Refuse keeps the plan from running. If the message names a field, galley adds the recipe that set it.
func (f *Findings) Refuse(format string, args ...any) {
	f.Refusals = append(f.Refusals, fmt.Sprintf(format, args...))
}

// Warn tells the user of something that the plan asks for and will not get.
func (f *Findings) Warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// Check compares one sandbox's plan with what the provider can do. It reads only spec.Plan and files in spec.TaskDir.
// A plan with no source is left for the caller to explain.
func (info Info) Check(spec Spec) Findings { return info.CheckPart(spec.Plan, spec) }

// CheckPart is [Info.Check] for one of the sandboxes of a task's plan. Its advice holds for all of them.
func (info Info) CheckPart(whole plan.Plan, spec Spec) Findings {
	f := info.check(spec)
	if f.curable != nil {
		spec.Plan = whole
		advice := info.advice(spec, anyProvider)
		for _, refusal := range f.curable {
			f.Refusals = append(f.Refusals, refusal+advice)
		}
	}
	slices.Sort(f.Refusals)
	return Findings{Refusals: f.Refusals, Warnings: f.Warnings}
}

func (info Info) check(spec Spec) (f Findings) {
	if slices.Contains(info.Sources, "image") {
		checkRegistry(spec.Plan.Build.Registry, &f)
		spec.Plan = asPulled(spec.Plan)
	}
	p := spec.Plan
	info.checkSource(p, "", &f)
	if mode := p.Network.Mode; mode != "" && !slices.Contains(info.Networks, mode) {
		f.refuseHere("%s cannot enforce the network mode %s", info.ID, mode)
	}
	if len(p.Network.AllowedHosts) > 0 && p.Network.Mode != plan.Allowlist {
		f.Refuse("network.allowed_hosts needs the network mode %s", plan.Allowlist)
	}
	info.checkResources(p, &f)
	info.checkFields(p, &f)
	info.checkServices(p, &f)
	for name := range p.ProviderParams {
		if !slices.Contains(info.paramNames(), name) {
			f.Refuse("provider_params: %v", plan.Unknown(info.ID+" parameter", name, info.paramNames()))
		}
	}
	if !f.refused() && info.Rules != nil {
		info.Rules(spec, &f)
	}
	return f
}

// checkSource calls the source by its key after prefix.
func (info Info) checkSource(p plan.Plan, prefix string, f *Findings) {
	if key, _ := p.Kind(); key != "" && !slices.Contains(info.Sources, key) {
		f.refuseHere("%s cannot start from the plan's %s%s", info.ID, prefix, key)
	}
}

func (info Info) checkResources(p plan.Plan, f *Findings) {
	r := p.Resources
	if r.GPU > 0 && !info.GPU {
		f.refuseHere("%s cannot give a GPU", info.ID)
	}
	if r.GPU == 0 && len(r.GPUTypes) > 0 {
		f.Warn("resources.gpu_types has no effect, as resources.gpu is 0")
	}
	if r.MemoryLimitMB > 0 && r.MemoryLimitMB < r.MemoryMB {
		f.Refuse("resources.memory_limit_mb (%d) is below resources.memory_mb (%d)", r.MemoryLimitMB, r.MemoryMB)
	}
	for _, key := range info.Unenforced {
		if v := p.Get(plan.Path{"resources", key}); v != int64(0) && v != 0.0 {
			f.Warn("%s does not enforce resources.%s", info.ID, key)
		}
	}
}

// CannotSwitch says why the network of a plan's sandbox cannot change while it runs, or returns "" if it can.
func (info Info) CannotSwitch(p plan.Plan) string {
	switch {
	case slices.ContainsFunc(containersOf(&p), func(c placed) bool { return c.NetworkMode == "host" }):
		return "a container whose network_mode is host cannot leave that network"
	case !info.SwitchesNetwork:
		return info.ID + " cannot change a running sandbox's network"
	case info.FixedNetwork != nil:
		return info.FixedNetwork(p)
	}
	return ""
}
