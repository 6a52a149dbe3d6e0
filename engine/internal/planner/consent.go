package planner

import (
	"fmt"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// What opens the host to a sandbox needs the user's consent: they wrote it themselves, or allow it with a flag.
// Which values do that is for the provider to say.

// readOnlyParam is what --allow-param calls the making writable of a volume that the user mounts read-only.
const readOnlyParam = "read_only"

// A request is access that lacks the user's consent.
type request struct {
	field plan.Path
	// what says what the sandbox would get, and flag how to allow it.
	what, flag string
}

// checkConsent refuses each such request of a task's plan.
func (s *Planner) checkConsent(t *Planned) (errs []error) {
	for _, r := range s.requests(t.Private()) {
		errs = append(errs, fmt.Errorf("%s gives the sandbox %s, in %s: pass %s if it may", s.askedBy(t, r), r.what, r.field, r.flag))
	}
	return append(errs, s.checkPush(t))
}

func (s *Planner) requests(p plan.Plan) (all []request) {
	add := func(reached, granted []providers.Access) {
		for _, access := range reached {
			if r := s.requestFor(access, granted); r.flag != "" && !slices.ContainsFunc(all, r.sameAs) {
				all = append(all, r)
			}
		}
	}
	// What the user gives the verifier alone, such as the answers, is not thereby the agent's.
	if reached := s.provider.Access(p); reached != nil {
		// A volume takes no consent, but one that the verifier may only read is not for the agent to write.
		volumes := slices.DeleteFunc(s.verifiersAccess(s.users), func(a providers.Access) bool { return a.Volume == "" || !a.ReadOnly })
		add(reached, slices.Concat(s.provider.Access(s.users), volumes))
	}
	if v := &p.Verifier; len(v.Mounts)+len(v.Services) > 0 || !v.Main.IsZero() {
		add(s.verifiersAccess(p), slices.Concat(s.provider.Access(s.users), s.verifiersAccess(s.users)))
	}
	return all
}

func (s *Planner) verifiersAccess(p plan.Plan) []providers.Access {
	all := s.provider.Access(plan.Plan{Mounts: p.Verifier.Mounts, Services: p.Verifier.Services, Main: p.Verifier.Main})
	for i := range all {
		all[i].Field = append(plan.Path{"verifier"}, all[i].Field...)
	}
	return all
}

func (r request) sameAs(other request) bool { return r.what == other.what }

// requestFor returns one with no flag if the access has consent. granted is what the user's own values give.
func (s *Planner) requestFor(a providers.Access, granted []providers.Access) request {
	onlyReading := false
	for _, g := range granted {
		if g.Host == a.Host && g.Volume == a.Volume && g.Param == a.Param && g.Value == a.Value {
			if a.ReadOnly || !g.ReadOnly {
				return request{}
			}
			onlyReading = true
		}
	}
	r := request{field: a.Field}
	switch {
	case a.Host != "" && !s.allowsMount(a.Host):
		r.what, r.flag = "the host's "+a.Host, "--allow-mount "+shellescape.Quote(a.Host)
		if resolved := followLinks(a.Host); resolved != a.Host {
			r.what += " (which leads to " + resolved + ")"
		}
	case a.Volume != "" && onlyReading && !slices.Contains(s.opts.AllowParams, readOnlyParam):
		r.what, r.flag = "the volume "+a.Volume, "--allow-param "+readOnlyParam
	case a.Param != "" && !slices.Contains(s.opts.AllowParams, a.Param):
		r.what, r.flag = a.Value, "--allow-param "+a.Param
	}
	if onlyReading {
		r.what += " to write to, though you mount it read-only"
	}
	return r
}

// allowsMount wants a path allowed both as it is written and where its links lead: the links of this machine say
// nothing of a remote engine's or a node's, so they can only take consent away.
func (s *Planner) allowsMount(host string) bool {
	asWritten, asFollowed := false, false
	for _, allowed := range s.opts.AllowMounts {
		if dir, err := filepath.Abs(allowed); err == nil && allowed != "" {
			asWritten = asWritten || providers.Within(host, dir)
			asFollowed = asFollowed || providers.Within(followLinks(host), followLinks(dir))
		}
	}
	return asWritten && asFollowed
}

// followLinks resolves as much of an absolute path as exists.
func followLinks(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if dir := filepath.Dir(name); dir != name {
		return filepath.Join(followLinks(dir), filepath.Base(name))
	}
	return name
}

// askedBy replays the plan's writes to find the one that brought a request about. The last write to its field may be
// another recipe's, which only added to the same list.
func (s *Planner) askedBy(t *Planned, r request) string {
	who, asked := "the plan", false
	draft := plan.Snapshot{}.Draft()
	for _, w := range t.Draft.Writes() {
		if w.Overruled || !slices.Contains([]string{"mounts", "services", "main", "verifier", "provider_params"}, w.Field[0]) {
			continue
		}
		// With no author a write neither pins nor meets a pin, so it does what it did.
		if next, err := draft.SetField(plan.Origin{}, w.Field, w.Value); err == nil {
			draft = next
		}
		before := asked
		if asked = slices.ContainsFunc(s.requests(draft.Plan()), r.sameAs); asked && !before {
			if who = w.String(); w.By == plan.ByTask {
				who = "the task"
			}
		}
	}
	return who
}
