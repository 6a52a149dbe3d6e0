package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
)

func newImagesPullCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pull BENCHMARK [HARNESS [MODEL]]",
		Short: "Fetch the images that a run would need to Docker",
		Long: `Fetch the images that "galley images list" prints to the Docker engine, three at once.

It leaves alone an image that the engine has, and builds nothing. It stops before the disk fills. The exit status is 1 if
any image was not pulled.

A run fetches its own images, so this is for pulling before you go offline, or for finding those that a mirror lacks.`,
		Example: "  galley images pull swebench_verified --limit 10\n  galley images pull -f experiment.yaml",
	}
	takeImagesRequest(cmd, func(request engine.ImagesRequest, format string) error {
		images, err := engine.PullImages(cmd.Context(), request)
		if _, refused := errors.AsType[*engine.PreflightError](err); refused {
			return err
		}
		if format == report.JSON {
			err = errors.Join(err, printJSON(cmd.OutOrStdout(), images))
		} else {
			printPulled(cmd.OutOrStdout(), images)
		}
		if err != nil || slices.ContainsFunc(images, func(image engine.PulledImage) bool { return image.Error != "" }) {
			return failure{err}
		}
		return nil
	})
	return cmd
}

func printPulled(w io.Writer, images []engine.PulledImage) {
	counts := map[string]int{}
	for _, image := range images {
		counts[image.Status]++
		if image.Error != "" {
			fmt.Fprintln(w, report.Line("failed: "+image.Error))
		}
	}
	fmt.Fprintf(w, "%d pulled, %d already present, %d failed", counts["pulled"], counts["present"], counts["failed"])
	if counts["skipped"] > 0 {
		fmt.Fprintf(w, ", %d skipped", counts["skipped"])
	}
	fmt.Fprintln(w)
}
