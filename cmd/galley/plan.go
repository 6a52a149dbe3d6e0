package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/planview"
	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plandiff"
)

type planOptions struct {
	request                 requestFlags
	explain, diff, exitCode bool
	against                 string
	outputFlags
}

func newPlanCommand() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:   "plan BENCHMARK [HARNESS [MODEL]]",
		Short: "Print the plans, and start nothing",
		Long: `Print each task's plan as run would carry it out: its image, workspace, resources, timeouts and network.

It needs no sandbox, model or credentials. It takes all of run's flags, so that any run can be planned as it stands.
With -f it prints the plans of each of an experiment's runs.`,
		Example: `  galley plan demo --env docker --explain
  galley plan swebench_verified --env modal --task astropy__astropy-12907 --format json
  galley plan demo --format json > plans.jsonl && galley plan demo --against plans.jsonl --exit-code
  galley recipe new company_recipes && galley plan demo --env docker --recipe-dir company_recipes --diff`,
		ValidArgsFunction: completeRequest,
		Args:              orByFlags(arguments(1, 3)),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.plan(cmd, args) },
	}
	cmd.Flags().BoolVar(&o.explain, "explain", false, "say who set each field, what it replaced, and which recipes did not match")
	cmd.Flags().BoolVar(&o.diff, "diff", false, "print only what the --recipe-dir packages change, with like changes grouped")
	cmd.Flags().StringVar(&o.against, "against", "", "print only what changed since the plans in this `file`, saved with --format json; - is standard input")
	cmd.Flags().BoolVar(&o.exitCode, "exit-code", false, "with --diff or --against, exit 1 if any plan differs")
	o.outputFlags = addOutputFlags(cmd, report.Markdown)
	cmd.Flags().Lookup("format").Usage += " (the last with --diff or --against)"
	addFileFlag(cmd)
	o.request.addTo(cmd)
	return cmd
}

func (o *planOptions) plan(cmd *cobra.Command, args []string) error {
	opts, experiment, err := o.request.read(cmd, args)
	if err != nil {
		return err
	}
	requests := []engine.Options{opts}
	if experiment != nil {
		requests = slices.Clone(experiment.Runs)
		for i := range requests {
			requests[i].Reuse = experiment.Reuse
		}
	}
	if err := o.checkViews(cmd, requests[0]); err != nil {
		return err
	}
	var saved savedRuns
	if o.against != "" { // before planning, which may fetch a benchmark
		if saved, err = readSaved(o.against, cmd.InOrStdin()); err != nil {
			return err
		}
	}
	runs, err := planRuns(cmd, opts, experiment)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	if o.diff || o.against != "" {
		return o.printDiffs(out, runs, requests, saved)
	}
	for i, run := range runs {
		o.printHeading(out, run.Name, i == 0)
		if run.ExtraInstruction != "" && *o.format != report.JSON {
			_ = o.print(out, run.Name, planview.ExtraInstruction(run.ExtraInstruction), true) // Flush has the error
		}
		for j, task := range run.Tasks {
			var v view = planview.Bare{Plan: task.Plan}
			if o.explain {
				explained := planview.Explain(task)
				explained.Explain.ExtraInstruction = run.ExtraInstruction
				v = explained
			}
			if err := o.print(out, run.Name, v, j == 0); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// planRuns gives a run alone no name.
func planRuns(cmd *cobra.Command, opts engine.Options, experiment *experimentRequest) (runs []engine.RunPlans, err error) {
	collectOftenOnceLarge()
	lines := notes(cmd)
	defer lines.Close()
	if experiment != nil {
		experiment.OnEvent = lines.Event
		runs, err = engine.PlanExperiment(cmd.Context(), experiment.Experiment)
	} else {
		opts.OnEvent = lines.Event
		var plans *engine.Plans
		if plans, err = engine.Plan(cmd.Context(), opts); err == nil {
			runs = []engine.RunPlans{{Plans: *plans}}
		}
	}
	for _, run := range runs {
		for _, warning := range run.Warnings {
			lines.Event(engine.Event{Time: time.Now().UTC(), Kind: engine.EventWarning, RunID: run.Name, Message: warning.String()})
		}
	}
	return runs, err
}

func (o *planOptions) checkViews(cmd *cobra.Command, opts engine.Options) error {
	compares := o.diff || o.against != ""
	switch {
	case o.against == "" && cmd.Flags().Changed("against"):
		return errors.New("--against is empty")
	case o.diff && o.against != "":
		return errors.New("give either --diff, to compare with the built-in recipes, or --against, to compare with saved plans")
	case o.diff && o.explain:
		return errors.New("give either --diff, for the whole benchmark, or --explain, for each task")
	case compares && o.explain:
		return errors.New("give either --against, for the whole benchmark, or --explain, for each task")
	case o.diff && len(opts.RecipeDirs)+len(opts.PolicyDirs) == 0:
		return errors.New("--diff shows what a recipe package changes: name one with --recipe-dir")
	case o.exitCode && !compares:
		return errors.New("--exit-code tells whether plans differ: give --against or --diff too")
	case *o.format == report.Markdown && !compares:
		return errors.New("--format markdown shows how plans differ: give --against or --diff too")
	}
	return nil
}

// printDiffs prints nothing unless it has every run's.
func (o *planOptions) printDiffs(out *bufio.Writer, runs []engine.RunPlans, requests []engine.Options, saved savedRuns) (err error) {
	diffs := make([]plandiff.Diff, len(runs))
	for i, run := range runs {
		if o.diff {
			diffs[i] = plandiff.ByPackages(run.Tasks)
		} else if diffs[i], err = saved.compare(run, requests[i]); err != nil {
			return err
		}
	}
	for i, d := range diffs {
		if o.printHeading(out, runs[i].Name, i == 0); *o.format == report.Markdown {
			planview.Diff{Diff: d}.WriteMarkdown(out)
		} else {
			err = errors.Join(err, o.print(out, runs[i].Name, planview.Diff{Diff: d}, true))
		}
	}
	if err = errors.Join(err, out.Flush()); err == nil && o.exitCode && slices.ContainsFunc(diffs, plandiff.Diff.Differs) {
		return failure{}
	}
	return err
}

// A view is its own JSON.
type view interface{ WriteText(io.Writer) }

func (o *planOptions) printHeading(w io.Writer, run string, first bool) {
	if run == "" || *o.format == report.JSON {
		return
	} else if !first {
		fmt.Fprintln(w)
	}
	if *o.format == report.Markdown {
		fmt.Fprintf(w, "## `%s`\n\n", report.Line(run))
	} else {
		fmt.Fprintf(w, "== run %s\n\n", report.Line(run))
	}
}

func (o *planOptions) print(w io.Writer, run string, v view, first bool) error {
	var text strings.Builder
	switch {
	case *o.format == report.JSON && run == "":
		return printJSON(w, v)
	case *o.format == report.JSON: // the object gains a first key
		if err := printJSON(&text, v); err != nil {
			return err
		}
		_, err := fmt.Fprintf(w, "{%q:%q,%s", plandiff.RunKey, run, text.String()[1:])
		return err
	case !first:
		text.WriteByte('\n')
	}
	v.WriteText(&text)
	_, err := io.WriteString(w, report.Plain(text.String()))
	return err
}
