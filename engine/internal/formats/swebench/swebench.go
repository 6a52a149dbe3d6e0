// Package swebench owns the SWE-bench families, whose task is an issue in a repository and whose answer is a patch.
// It loads their rows, takes the agent's patch from its tree, and grades that in a fresh sandbox as the benchmark's
// authors do. Images and layouts are the recipes' work.
package swebench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/rows"
	"github.com/galley/galley/engine/plan"
)

var (
	// Format is rows that swebench grades, as those of Verified and Multilingual are.
	Format = formats.Format{OfflineAgent: true, Params: params{}, Load: family{timeout: 1800}.load}
	// Pro is rows of version 1 of SWE-bench Pro, each of which has its own run script and parser.
	Pro = formats.Format{OfflineAgent: true, Params: proParams{}, Load: family{timeout: 3600, pro: true}.load}
)

type family struct {
	timeout plan.Seconds
	pro     bool
}

// params are the parameters of every family.
type params struct {
	RepoID          string `json:"repo_id"`
	Revision        string `json:"revision"`
	Split           string `json:"split"`
	RepoURLTemplate string `json:"repo_url_template"`
	// File is the rows' path in the data set, if they are not in Parquet files named for the split.
	File string `json:"file"`
	// NeedsImage is true if a row's script cannot set a clone of its repository up on the user's own machine.
	NeedsImage bool `json:"needs_image"`
	// Recipes read these two.
	PrepareMode   string `json:"prepare_mode"`
	WorkspaceRoot string `json:"workspace_root"`
	// DatasetZipURL is here to be refused by name.
	DatasetZipURL string `json:"dataset_zip_url"`
}

// dataset is what the tasks of one load share.
type dataset struct {
	family
	params proParams
	req    formats.Request

	fetching sync.Mutex
	// unreachable has why each URL could not be fetched.
	unreachable map[string]error
}

func (f family) load(ctx context.Context, req formats.Request) (formats.Set, error) {
	d := &dataset{family: f, req: req, unreachable: map[string]error{}}
	if err := d.decodeParams(); err != nil {
		return formats.Set{}, fmt.Errorf("benchmark parameters: %w", err)
	}
	var set formats.Set
	places := map[string]string{}
	visit := func(row rows.Row) error {
		entry := d.entry(row)
		if first, twice := places[entry.ID]; twice && entry.Err == nil {
			entry = formats.Entry{ID: entry.ID, Err: row.Errorf("the instance_id %s is also at %s", entry.ID, first)}
		} else if entry.Err == nil {
			entry = d.stow(entry)
		}
		places[entry.ID] = row.Place
		set.Entries = append(set.Entries, entry)
		return nil
	}
	if req.Path != "" {
		place := req.Path
		if info, err := os.Stat(place); err == nil && info.IsDir() && d.params.File != "" {
			place = filepath.Join(place, d.params.File)
		}
		err := rows.Read(place, d.params.Split, visit)
		return set, err
	}
	files, commit, err := d.fetchRows(ctx)
	if err != nil {
		return set, fmt.Errorf("%w (or give a local copy with --path)", err)
	}
	set.Revision, err = commit, rows.ReadFiles(files, visit)
	return set, err
}

func (d *dataset) decodeParams() error {
	p := &d.params
	p.params = params{Split: testSplit, RepoURLTemplate: "https://github.com/{repo}.git"}
	var into any = &p.params
	if d.pro {
		into = p
	}
	switch err := d.req.Params.Decode(into); {
	case err != nil:
		return err
	case p.DatasetZipURL != "":
		return errors.New("dataset_zip_url is not supported: unpack the archive and give its rows with --path, " +
			"or name a mirror of the hub in HF_ENDPOINT")
	case strings.ContainsAny(strings.ReplaceAll(p.RepoURLTemplate, "{repo}", ""), "{}"):
		return errors.New("repo_url_template: the only placeholder is {repo}")
	}
	return nil
}
