package tabular

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/internal/bounded"
	"github.com/galley/galley/engine/internal/formats/harbor"
	"github.com/galley/galley/engine/internal/formats/internal/workspace"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// step is a task under its plan.
type step struct {
	*definition
	task.Setting
	brief task.Brief
	// files are named as the task names them: from the working directory, or from the root.
	files []workspace.File
	// script is nil if the grade function grades the task.
	script task.Step
}

func (t *definition) Step(ctx context.Context, setting task.Setting) (_ task.Step, err error) {
	s := &step{definition: t, Setting: setting}
	s.brief = task.Brief{Prompts: slices.Clone(t.Prompts), ByAnswer: true, Solution: t.solution()}
	if t.req.Actor == task.OnlyAnswers {
		s.brief.System, s.brief.Pictures = t.System, t.Pictures
	} else if t.System != "" {
		s.brief.Prompts[0] = t.System + "\n\n" + t.Prompts[0]
	}
	switch {
	case t.Test != "":
		s.script, err = t.asScript().Step(setting)
	case t.declared.AsksJudge && t.judge != nil && !setting.Checked:
		err = t.judge.Ready(setting.Secret)
	}
	if err == nil && (t.Test != "" || t.turnNeedsSandbox()) {
		if err = s.findFiles(ctx); err != nil {
			err = fmt.Errorf("%s: %w", t.place, err)
		}
	}
	return s, err
}

func (t *definition) asScript() harbor.Script {
	return harbor.Script{Name: t.place, Test: t.Test, Files: t.TestFiles}
}

func (t *definition) solution() task.Solution {
	s := task.Solution{Answer: t.Answer}
	if t.Solution != "" {
		s.Archive = sandboxio.Archive(sandboxio.File("/solution/solve.sh", 0o755, []byte(strings.ReplaceAll(t.Solution, "\r\n", "\n"))))
	} else if t.Answer == "" {
		s.Err = errors.New("the task has neither a solution nor an answer for the oracle")
	}
	return s
}

// findFiles gives an agent that runs commands the task's pictures as files too.
func (s *step) findFiles(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		s.files = append(s.files, workspace.File{Name: name, Content: s.Files[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Attachments)) {
		file, err := s.data.File(ctx, s.Attachments[name])
		if err != nil {
			return fmt.Errorf("attachments: %w", err)
		}
		file.Name = name
		s.files = append(s.files, file)
	}
	if s.req.Actor == task.OnlyAnswers || len(s.Pictures) == 0 {
		return nil
	}
	s.brief.Prompts[0] += "\n\nThese pictures in your working directory belong to the task:"
	for i, url := range s.Pictures {
		kind, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:image/"), ";base64,")
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return fmt.Errorf("pictures: %w", err)
		}
		name := fmt.Sprintf("picture_%d.%s", i+1, kind)
		s.files = append(s.files, workspace.File{Name: name, Content: string(data)})
		s.brief.Prompts[0] += " " + name
	}
	return nil
}

// Digest covers the grade function too, so that one run's scores come from one grader.
func (t *definition) Digest() (string, error) {
	files, err := t.data.Digest(slices.Sorted(maps.Values(t.Attachments)))
	content := []any{t.RowTask, files}
	if t.Test == "" {
		content = append(content, t.row, t.declared.GradeDigest)
	}
	hash := sha256.New()
	err = errors.Join(err, json.NewEncoder(hash).Encode(content))
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

func (s *step) Brief() (task.Brief, error) { return s.brief, nil }

func (s *step) Needs() []string {
	if len(s.Collect) > 0 {
		return []string{collectedList}
	}
	return nil
}

func (s *step) Prepare(ctx context.Context, sandboxes task.Sandboxes, store task.Store) (task.Collect, error) {
	sb := sandboxes[task.Main]
	dir, err := s.fill(ctx, sb, store)
	switch {
	case err != nil:
		return nil, err
	case s.script != nil:
		return s.script.Prepare(ctx, sandboxes, store)
	case len(s.Collect) == 0:
		return nil, nil
	}
	return func(ctx context.Context, _ *task.Work) error { return s.collect(ctx, sb, dir, store) }, nil
}

// fill puts the task's files in a new sandbox and runs its set-up. It returns the working directory, if the task has paths.
func (s *step) fill(ctx context.Context, sb providers.Sandbox, logs task.Files) (dir string, err error) {
	if len(s.files)+len(s.Collect) > 0 {
		if dir, err = workspace.Workdir(ctx, sb, s.Plan); err != nil {
			return "", err
		}
	}
	if err := s.placeFiles(ctx, sb, dir); err != nil {
		return "", fmt.Errorf("placing the task's files: %w", err)
	}
	if s.Setup == "" {
		return dir, nil
	}
	log, tail := logs.Log("task_setup.log"), &bounded.Tail{Limit: 2 << 10}
	exit, err := sb.Exec(ctx, providers.Command{
		Script: "set -e; " + strings.ReplaceAll(s.Setup, "\r\n", "\n"), User: providers.Root, Stdout: io.MultiWriter(log, tail),
	})
	if err == nil && exit.Code != 0 {
		err = plan.Faultf(plan.FaultSetup, "the task's setup failed with exit status %d (see task_setup.log): %s",
			exit.Code, sandboxio.Excerpt(tail.String()))
	}
	return dir, errors.Join(err, log.Close())
}

func within(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// placeFiles lets anyone change the files and the folders that it makes, since only the image knows who the agent is.
// Folders that are there already stay as they are.
func (s *step) placeFiles(ctx context.Context, sb providers.Sandbox, dir string) error {
	if len(s.files) == 0 {
		return nil
	}
	folders := map[string]bool{}
	for _, file := range s.files {
		if folder := path.Dir(within(dir, file.Name)); folder != dir {
			folders[sb.Path(folder)] = true
		}
	}
	if len(folders) > 0 {
		script := "umask 0 && mkdir -p " + shellescape.QuoteCommand(slices.Sorted(maps.Keys(folders)))
		if _, err := sandboxio.Run(ctx, sb, sandboxio.Chore(script)); err != nil {
			return err
		}
	}
	return sandboxio.Put(ctx, sb, func(tw *tar.Writer) error {
		for _, file := range s.files {
			mode := int64(0o666)
			if isProgram(file) {
				mode = 0o777
			}
			if err := file.Write(tw, within(dir, file.Name), mode); err != nil {
				return err
			}
		}
		return nil
	})
}

func isProgram(file workspace.File) bool {
	if file.FS != nil {
		if info, err := fs.Stat(file.FS, file.Source); err == nil && info.Mode()&0o111 != 0 {
			return true
		}
	}
	return strings.HasPrefix(file.Content, "#!") || path.Ext(file.Name) == ".sh"
}
