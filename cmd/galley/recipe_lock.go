package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/config"
	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine/recipetest"
)

func newRecipeLockCommand() *cobra.Command {
	var opts recipetest.LockOptions
	var configs, named []string
	cmd := &cobra.Command{
		Use:   "lock [DIR | git+URL@REV#FOLDER]...",
		Short: "Pin the commits and digests of libraries, and of packages from git",
		Long: `Pin the commits and digests of each package's libraries, and of packages that come from git, in galley.lock.
Runs then use those commits, need no network once they are in the cache, and refuse a source that differs.

The lock of a package's libraries is beside its package.yaml. That of a package from git is beside the config that lists
it, or else in this project's folder. A source that is pinned keeps its commit until --update. With no argument, this
locks the config's recipe_dirs, and this folder if it is a package. Those of GALLEY_CONFIG need --config with that file.`,
		Example: `  galley recipe new company_recipes && galley recipe lock company_recipes
  galley recipe lock company_recipes --check`,
		ValidArgsFunction: completeFolders,
	}
	cmd.Flags().BoolVar(&opts.Check, "check", false, "write nothing, and exit with 1 if a lock is missing or out of date")
	cmd.Flags().BoolVar(&opts.Update, "update", false, "move each pin to where its branch or tag is now")
	cmd.Flags().StringArrayVar(&named, "recipe-dir", nil, "a `folder` or git+ source to lock, beside the config's (repeatable)")
	addConfigFlag(cmd, &configs)
	format := addFormatFlag(cmd, report.Text, report.JSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := loadConfig(cmd, configs)
		if err != nil {
			return err
		}
		opts.Limits, opts.CacheDir, opts.Locks = c.Runtime.Limits(), c.Runtime.CacheDir, c.RecipeLocks
		opts.Note = func(note string) { printPlain(cmd.ErrOrStderr(), "%s\n", note) }
		dirs := packagesToLock(c, args, named)
		if len(dirs) == 0 {
			opts.Note(`the packages of GALLEY_CONFIG are left alone: to lock them, add --config "$GALLEY_CONFIG"`)
		}
		locked, err := recipetest.Lock(cmd.Context(), dirs, opts)
		if err != nil {
			return err
		}
		if *format == report.JSON {
			err = printJSON(cmd.OutOrStdout(), locked)
		} else {
			printLocked(cmd.OutOrStdout(), locked, opts.Check)
		}
		if err == nil && opts.Check && len(locked.Changes) > 0 {
			return failure{errors.New("galley.lock is missing or out of date: run this again without --check")}
		}
		return err
	}
	return cmd
}

// packagesToLock takes those of $GALLEY_CONFIG only for whoever keeps that file, as its lock holds for every team.
func packagesToLock(c *config.Config, args, named []string) []string {
	if len(args) > 0 {
		return slices.Concat(args, named)
	}
	dirs := slices.Concat(c.Runtime.RecipeDirs, named)
	if c.OwnsPolicy {
		dirs = slices.Concat(c.PolicyDirs, dirs)
	}
	if !isNoPackage(".") || len(dirs)+len(c.PolicyDirs) == 0 {
		return append(dirs, ".")
	}
	return dirs
}

func printLocked(w io.Writer, locked recipetest.Locked, checkOnly bool) {
	for _, c := range locked.Changes {
		var what string
		switch {
		case c.Old.Digest == "":
			what = "is new, at " + pinText(c.New)
		case c.New.Digest == "":
			what = "is gone"
		case c.Old.Source != c.New.Source:
			what = fmt.Sprintf("is now %s, at %s", c.New.Source, pinText(c.New))
		case c.Old.Commit != c.New.Commit:
			what = fmt.Sprintf("moves from %s to %s", pinText(c.Old), pinText(c.New))
		default:
			what = fmt.Sprintf("has changed from %.19s to %.19s", c.Old.Digest, c.New.Digest)
		}
		printPlain(w, "%s: %s %s\n", c.File, c.Name, what)
	}
	switch {
	case len(locked.Changes) > 0 && checkOnly:
	case locked.Sources == 0:
		printPlain(w, "nothing to lock: no package has a library or comes from git\n")
	case len(locked.Changes) == 0:
		printPlain(w, "up to date: %s\n", report.Count(locked.Sources, "source"))
	default:
		printPlain(w, "locked %s\n", report.Count(locked.Sources, "source"))
	}
}

func pinText(p recipetest.Pin) string {
	return cmp.Or(fmt.Sprintf("%.12s", p.Commit), fmt.Sprintf("%.19s", p.Digest))
}
