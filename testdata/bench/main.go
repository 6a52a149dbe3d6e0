// Bench measures galley beside Harbor, AgentCompass and the bare Docker API, and prints a table of the results and
// their targets. make bench runs it, and docs/performance.md gives the method. A run whose tasks do not all pass is an
// error; a missed target is not.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
)

// bench is what the measurements share.
type bench struct {
	galley, peers, recipes string
	image, rows            string
	rounds                 int
	// dir is a scratch folder, in which every program starts.
	dir   string
	table table
}

func main() {
	log.SetFlags(0)
	b := &bench{}
	flag.StringVar(&b.galley, "galley", "bin/galley", "the binary to measure")
	flag.StringVar(&b.peers, "peers", "", "the folder that peers.sh filled; with none, galley is measured alone")
	flag.StringVar(&b.recipes, "recipes", "testdata/company_recipes", "an outside recipe package")
	flag.StringVar(&b.image, "image", "", "an image with bash, which the engine holds (default: rig/debian or debian:12-slim)")
	flag.StringVar(&b.rows, "rows", "", "rows of SWE-bench Verified as JSONL, to plan and to grade (default: generated rows, and no grading)")
	flag.IntVar(&b.rounds, "rounds", 3, "how often to repeat each measurement, but for the peers' runs on Docker")
	only := flag.String("only", "", "a regular expression for the parts to run: install, build, docker, steps, grading, sidecar, overhead, scale, planning")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.measure(ctx, *only)
	stop()
	if len(b.table) > 0 {
		fmt.Printf("%s/%s, %d cores\n\n%s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.table)
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) measure(ctx context.Context, only string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	for _, path := range []*string{&b.galley, &b.peers, &b.recipes, &b.rows} {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return err
			}
		}
	}
	if b.dir, err = os.MkdirTemp("", "galley-bench-"); err != nil {
		return err
	}

	for _, part := range []struct {
		name    string
		measure func(context.Context) error
	}{
		{"install", b.install}, {"build", b.build}, {"docker", b.docker}, {"sidecar", b.sidecar}, {"overhead", b.overhead}, {"scale", b.scale},
		// These come last, as they make this process larger, and Linux counts a child's peak memory from its parent's.
		{"planning", b.planning}, {"grading", b.grading}, {"steps", b.steps},
	} {
		if chosen.MatchString(part.name) {
			log.Print("== ", part.name)
			if err := part.measure(ctx); err != nil {
				return fmt.Errorf("%s: %w\nthe tasks and results are kept in %s", part.name, err, b.dir)
			}
		}
	}
	return os.RemoveAll(b.dir)
}
