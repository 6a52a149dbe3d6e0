package swebench

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/benchmark"
)

func calcTrial(t *testing.T, image string) *trial {
	t.Parallel()
	return newTrial(t, load(t, Verified, nil, calcRow())[0], prebaked("/testbed"), repoScript+image)
}

const listTree = `find . -path ./.git -prune -o \( -type f -o -type l \) ! -name test_new.py ! -name '*.pyc' \
	-printf '%p %m %l ' -exec sh -c 'cksum <"$1"' sh {} \; | sort`

func TestPatchRecreatesTheTreeByteForByte(t *testing.T) {
	tr := calcTrial(t, `
printf 'one\r\ntwo\r\n' >crlf.txt; printf 'caf\351\nth\351\n' >latin1.txt; printf 'no newline' >bare.txt
echo old >'gone é.txt'; echo 1 >tracked.log; printf 'a\r\nb\r\n' >auto.bat; echo '*.bat text=auto eol=crlf' >.gitattributes
git add -Af 2>/dev/null && git commit -qm more
echo 'echo noise; echo more noise >&2' >>~/.bashrc
git config --global diff.noprefix true; git config --global color.ui always`)
	work, want := tr.work(`
printf 'one\r\n2 \r\n' >crlf.txt; printf 'caf\351\nt\351\n' >latin1.txt; printf 'still none' >bare.txt
printf '\211PNG\r\n\032\n\0\0\377' >logo.png; chmod +x calc.py; rm 'gone é.txt'; ln -s calc.py link; : >empty
echo 2 >tracked.log; printf 'a\r\nc\r\n' >auto.bat; mkdir 'new dir'; echo 'x  ' >'new dir/naïve "q".txt'
git config core.autocrlf true; git config core.fileMode false
` + listTree)
	assert.True(t, utf8.Valid(work.Patch), "the patch must survive predictions.jsonl")
	assert.Contains(t, string(work.Patch), "+2 \r\n")
	assert.NotContains(t, string(work.Patch), "noise")

	_, sb, err := tr.grade(work)
	require.NoError(t, err)
	assert.Equal(t, want, tr.sh(sb, listTree))
}

func TestPatchHasAllOfTheWorkAndNothingOfTheImage(t *testing.T) {
	tr := calcTrial(t, `mkdir build; echo x >build/x; echo x >'old [1].log'; echo '# dirty' >>tests/test_old.py`)
	work, _ := tr.work(`
sed -i 's/a - b/a + b/' calc.py; git commit -qam half
echo notes >NOTES; echo __pycache__/ >.gitignore; mkdir __pycache__; echo x >__pycache__/calc.pyc
git init -q nested; rm -rf .git /tmp/*`)
	assert.Equal(t, []string{".gitignore", "NOTES", "calc.py"}, changedPaths(string(work.Patch)))
	assert.Empty(t, work.Flags)

	verdict, sb, err := tr.grade(work)
	require.NoError(t, err)
	assert.InDelta(t, 1, verdict.Score, 0, verdict.Reason)
	assert.Equal(t, "x\n# dirty", tr.sh(sb, "cat build/x; tail -n 1 tests/test_old.py"), "the image's tree is left as it is")
}

func TestNoWorkIsAnEmptyPatch(t *testing.T) {
	tr := calcTrial(t, "")
	work, status := tr.work("git status --porcelain; git log --format=%s")
	assert.Equal(t, "base", status, "the snapshot leaves no trace in the repository")
	assert.Equal(t, []byte{}, work.Patch)
	verdict, sb, err := tr.grade(work)
	require.NoError(t, err)
	assert.Equal(t, benchmark.Verdict{Reason: "empty patch"}, verdict)
	assert.Nil(t, sb)
}

func TestHugePatchFails(t *testing.T) {
	tr := calcTrial(t, "")
	work, _ := tr.work("yes $(seq 100) | head -c 40000000 >dump")
	assert.Equal(t, []string{"patch_too_large"}, kinds(work.Flags))
	for _, work := range []benchmark.Work{work, {Patch: make([]byte, maxPatch+1)}} {
		verdict, _, err := tr.grade(work)
		require.NoError(t, err)
		assert.Equal(t, "patch too large", verdict.Reason)
	}
}

// future leaves the answer behind a tag, a remote branch, the reflog and nothing at all.
const future = `
git tag v1; base=$(git rev-parse HEAD)
for n in 1 2 3 4; do
	git checkout -q --detach $base; echo "ANSWER $n" >calc.py; git commit -qam "fix $n"
	case $n in
	1) git tag -a -m v2 v2 ;;
	2) git update-ref refs/remotes/origin/main HEAD; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main ;;
	3) git gc -q ;;
	esac
done
git commit-tree -p $base -m dangling HEAD^{tree}
git checkout -q $base
`

const countAnswers = "git cat-file --batch-all-objects --batch | grep -ac ANSWER || true; git describe --tags"

func TestLaterCommitsAreOutOfReach(t *testing.T) {
	work, seen := calcTrial(t, future).work(countAnswers + "; git fsck; git for-each-ref refs/remotes")
	assert.Equal(t, "0\nv1", seen)
	assert.Empty(t, work.Flags)
}

func TestLaterCommitsThatStayAreFlagged(t *testing.T) {
	work, seen := calcTrial(t, future+`for p in .git/objects/pack/*.pack; do touch ${p%pack}keep; done`).work(countAnswers)
	assert.Equal(t, "3\nv1", seen)
	require.Equal(t, []string{"future_commits_reachable"}, kinds(work.Flags))
	assert.Contains(t, work.Flags[0].Message, "3 of 5 could not be removed")
}

func TestImageWithoutTheRepositoryIsAnError(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, load(t, Verified, nil, calcRow())[0], prebaked("/testbed"), "")
	require.ErrorContains(t, tr.attempt.Prepare(t.Context(), tr.start()), "/testbed is empty")
	_, _, err := tr.grade(benchmark.Work{Patch: []byte(fix)})
	require.ErrorContains(t, err, "/testbed is empty")
}

func TestAgentThatIsNotRoot(t *testing.T) {
	t.Parallel()
	p := prebaked("/testbed")
	p.User = "1234"
	tr := newTrial(t, load(t, Verified, nil, calcRow())[0], p, "git config --global safe.directory '*'"+repoScript+
		"chmod -R a+w /testbed; chmod -R go-w .git")
	work, _ := tr.work("sed -i 's/a - b/a + b/' calc.py")
	assert.Equal(t, []string{"calc.py"}, changedPaths(string(work.Patch)))
}
