package main

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
)

func newImagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "images",
		Short:   "List, pull and remove the images that runs need",
		Example: "  galley images list swebench_verified --limit 10\n  galley images pull swebench_verified --limit 10\n  galley images prune --dry-run",
		RunE:    helpOrUnknown,
	}
	cmd.AddCommand(newImagesListCommand(), newImagesPullCommand(), newImagesPruneCommand())
	return cmd
}

func newImagesListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list BENCHMARK [HARNESS [MODEL]]",
		Short: "Print the images that a run would take from registries",
		Long: `Print the images that a run would take from registries, one a line.

They are the images of the agent, the verifier and the services, and those that Dockerfiles build on, as the recipes leave
them. Like plan, it takes all of run's flags, and needs no Docker and no credentials. JSON also has each image's tasks.`,
		Example: `  galley images list swebench_verified --task 'django__*'
  galley images list harbor --path my-tasks --format json
  galley images list -f experiment.yaml`,
	}
	takeImagesRequest(cmd, func(request engine.ImagesRequest, format string) error {
		images, err := engine.ListImages(cmd.Context(), request)
		if err != nil {
			return err
		} else if format == report.JSON {
			return printJSON(cmd.OutOrStdout(), images)
		}
		if len(images) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "these plans take no image from a registry (for those that Docker would need, pass --env docker)")
		}
		out := bufio.NewWriter(cmd.OutOrStdout())
		for i, image := range images {
			if i == 0 || image.Name != images[i-1].Name { // one name may be needed for two platforms
				fmt.Fprintln(out, report.Line(image.Name))
			}
		}
		return out.Flush()
	})
	return cmd
}

// takeImagesRequest gives a command the arguments and flags of plan, and has it run with what they ask for.
func takeImagesRequest(cmd *cobra.Command, run func(request engine.ImagesRequest, format string) error) {
	var flags requestFlags
	output := addOutputFlags(cmd)
	addFileFlag(cmd)
	flags.addTo(cmd)
	// These change no image. They are taken all the same, so that a run's command can be pasted.
	for _, name := range []string{
		"k", "task-concurrency", "max-retries", "max-cost", "max-tokens", "no-gateway", "starts-per-second", "keep-environment", "keep-work",
		"run-id", "rerun", "extra-instruction", "extra-instruction-path", "verifier-env", "timeout-multiplier", "setup-timeout-multiplier",
		"agent-timeout-multiplier", "verifier-timeout-multiplier",
	} {
		cmd.Flag(name).Hidden = true
	}
	cmd.Args, cmd.ValidArgsFunction = orByFlags(arguments(1, 3)), completeRequest
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts, experiment, err := flags.read(cmd, args)
		if err != nil {
			return err
		}
		lines := notes(cmd)
		defer lines.Close()
		request := engine.ImagesRequest{Run: opts, Drivers: drivers(), OnEvent: lines.Event}
		if experiment != nil {
			request.Experiment = &experiment.Experiment
		}
		return run(request, *output.format)
	}
}
