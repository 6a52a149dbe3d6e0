package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/providers"
)

func newImagesPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove from Docker the images that galley pulled or built",
		Long: `Remove from the Docker engine the images that galley pulled or built, and no others.

It keeps an image that a container or a running galley uses, and one that you have given a name of your own. galley knows its
images by a record in its cache folder, so it leaves those of other users and other machines alone.`,
		Example: "  galley images prune --dry-run\n  galley images prune",
		Args:    arguments(0, 0),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would be removed, and remove nothing")
	format := addFormatFlag(cmd, report.Text, report.JSON)
	var provider providerFlags
	provider.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := provider.load(cmd); err != nil {
			return err
		}
		images, err := engine.PruneImages(cmd.Context(), drivers(), *dryRun)
		if _, refused := errors.AsType[*engine.PreflightError](err); refused {
			return err
		}
		if *format == report.JSON {
			err = errors.Join(err, printJSON(cmd.OutOrStdout(), append([]providers.PrunedImage{}, images...)))
		} else if len(images) == 0 && err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "the engine has no images that galley pulled or built")
		} else {
			printPruned(cmd.OutOrStdout(), images)
		}
		if err != nil {
			return failure{err}
		}
		return nil
	}
	return cmd
}

func printPruned(w io.Writer, images []providers.PrunedImage) {
	var count, size int64
	verb := "would remove"
	for _, image := range images {
		if image.Removed {
			verb = "removed"
		}
		if image.Kept == "" {
			count, size = count+1, size+image.Bytes
		}
		line := fmt.Sprintf("%s (%s)", image.Name, units.HumanSizeWithPrecision(float64(image.Bytes), 3))
		switch {
		case image.Removed:
			line = "removed " + line
		case image.Kept == "":
			line = "would remove " + line
		default:
			line = "kept " + line + ": " + image.Kept
		}
		fmt.Fprintln(w, report.Line(line))
	}
	if count > 1 {
		fmt.Fprintf(w, "%s %d images, of up to %s in all\n", verb, count, units.HumanSizeWithPrecision(float64(size), 3))
	}
}
