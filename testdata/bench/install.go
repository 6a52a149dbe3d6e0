package main

import (
	"context"
	"io/fs"
	"path/filepath"
)

// install measures the size of each program on disk, and the time of its --help.
func (b *bench) install(ctx context.Context) error {
	names, folders, programs := []string{"galley"}, []string{b.galley}, []string{b.galley}
	if b.peers != "" {
		names = append(names, "Harbor", "AgentCompass")
		folders = append(folders, filepath.Join(b.peers, "harbor"), filepath.Join(b.peers, "agentcompass"))
		programs = append(programs, b.peer("harbor", "harbor"), b.peer("agentcompass", "agentcompass"))
	}
	var sizes, times []figure
	var jobs []job
	for i, name := range names {
		size, err := megabytes(folders[i])
		if err != nil {
			return err
		}
		sizes = append(sizes, figure{name, size, "MB"})
		jobs = append(jobs, job{name + " --help", func() (cost, error) { return b.run(ctx, programs[i], "--help") }})
	}
	costs, err := medians(3*b.rounds, jobs...)
	if err != nil {
		return err
	}
	for i, c := range costs {
		times = append(times, c.milliseconds(names[i]))
	}
	sizes[0].of, times[0].of = "", ""
	b.table.under("size on disk", sizes[0], 70, sizes[1:]...)
	b.table.beats("`--help`", times[0], 15, times[1:]...)
	return nil
}

func megabytes(root string) (total float64, err error) {
	err = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			total += float64(info.Size()) / 1e6
		}
		return err
	})
	return total, err
}
