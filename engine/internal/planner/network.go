package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// offlineByDefault reports whether the run's agents have no network unless someone chooses one. A run that began before
// that was the default goes on as it began.
func (s *Planner) offlineByDefault() bool {
	if s.earlier != nil {
		return s.earlier.Run.Settings != nil && s.earlier.Run.Settings.OfflineAgent
	}
	return s.benchmark.Offline
}

// followChosenNetwork drops the task's own setup network once the user or a recipe has chosen the network's mode, so
// that "no-network" leaves no public set-up behind. A config's default does so only where it closes a public one.
func followChosenNetwork(t *Planned) (err error) {
	if t.Draft.Plan().SetupNetwork.Mode == "" {
		return nil
	}
	isOpen := t.Draft.Plan().SetupNetwork.Mode == plan.Public
	var tasksOwn, chosen bool
	for _, w := range t.Draft.Writes() {
		switch {
		case w.Overruled:
		case w.Field[0] == "setup_network":
			tasksOwn = w.By == plan.ByTask
		case w.Field.String() == "network.mode":
			chosen = chosen || w.By == plan.ByUser || w.By == plan.ByRecipe || w.By == plan.ByConfig && isOpen && w.Value != plan.Public
		}
	}
	if tasksOwn && chosen {
		t.Draft, err = t.Draft.Set(plan.Origin{By: plan.ByDefault}, map[string]any{"setup_network": nil})
	}
	return err
}

// takeAgentOffline gives the agent no network, and lets set-up and the tests keep theirs.
//
// It comes after the recipes, and only if nobody has chosen a network. A config's default is no choice: it is made for
// all benchmarks, and so must not open what this one closes. Set-up and the tests do get it. Ahead of them, it would hand a public network to
// the set-up and tests of a recipe that restricts network alone, or that restricts it only where it finds it public.
func (s *Planner) takeAgentOffline(t *Planned) (err error) {
	chosen := func(w plan.Write) bool {
		return w.Field[0] == "network" && w.By != plan.ByDefault && w.By != plan.ByConfig
	}
	if !s.offlineByDefault() || t.NoTurnSandbox || slices.ContainsFunc(t.Draft.Writes(), chosen) {
		return nil
	}
	p := t.Draft.Plan()
	if p.Network.Mode == plan.NoNetwork {
		return nil
	}
	// With no model, nobody can look an answer up, so the default must not be what stops the plan.
	cannot, mayNot := s.provider.CannotSwitch(p) != "", s.provider.SwitchDependsOnAccount
	if s.harness.ID == "" && cannot || (s.harness.Harmless || s.harness.NoSandbox) && (cannot || mayNot) {
		return nil
	}
	values := map[string]any{"network": map[string]any{"mode": plan.NoNetwork}}
	open := map[string]any{"mode": cmp.Or(p.Network.Mode, plan.Public)}
	if p.Network.AllowedHosts != nil {
		open["allowed_hosts"] = p.Network.AllowedHosts
	}
	if p.SetupNetwork.Mode == "" && p.SetupNetwork.AllowedHosts == nil {
		values["setup_network"] = open
	}
	if v := p.Verifier.Network; v.Mode == "" && v.AllowedHosts == nil {
		values["verifier"] = map[string]any{"network": open}
	}
	t.Draft, err = t.Draft.Set(plan.Origin{By: plan.ByDefault}, values)
	t.offline = true
	return err
}

// checkSwitch refuses a plan whose sandbox would have to change its network before the turn, and cannot.
func (s *Planner) checkSwitch(t *Planned, p plan.Plan) error {
	cannot := s.provider.CannotSwitch(p)
	if cannot == "" || plan.SameNetwork(plan.AtStart(p).Network, p.Network) {
		return nil
	}
	if !t.offline {
		return fmt.Errorf("setup_network differs from network, and %s: give set-up the agent's network "+
			"with --env-params '{setup_network: null}'", cannot)
	}
	none := "for none throughout, pass --env-params '{network: {mode: no-network}}'"
	if !slices.Contains(s.provider.Networks, plan.NoNetwork) {
		none = "to keep the agent offline, use a provider with containers, such as --env docker"
	}
	return fmt.Errorf("by default the agent of %s loses its network after set-up, so that it cannot look up the answer, and %s. "+
		"For a network throughout, pass --env-params '{network: {mode: public}}'; %s", s.benchmark.ID, cannot, none)
}

// checkSetupNetwork adds what the provider has to say of the setup network to what it found in the agent's plan.
func (s *Planner) checkSetupNetwork(t *Planned, agents providers.Spec, found providers.Findings) error {
	start := agents
	start.Plan = plan.AtStart(agents.Plan)
	if plan.SameNetwork(start.Plan.Network, agents.Plan.Network) {
		return nil
	}
	if cannot := s.provider.CannotSwitch(agents.Plan); cannot != "" && t.Fresh { // checkSwitch has seen to the agent's sandbox
		return fmt.Errorf("the verifier's sandbox runs setup under setup_network, which differs from its own network, and %s", cannot)
	}
	atStart := s.provider.CheckPart(t.Private(), start)
	s.warnings.AddEach(t.ID, slices.DeleteFunc(atStart.Warnings, func(w string) bool { return slices.Contains(found.Warnings, w) }))
	for _, message := range atStart.Refusals {
		if !slices.Contains(found.Refusals, message) {
			return t.blame(errors.New("setup_network: " + message))
		}
	}
	return nil
}
