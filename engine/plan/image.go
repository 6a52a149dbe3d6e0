package plan

import (
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

func imageReference(s string) (string, error) {
	if isPlainReference(s) {
		return s, nil
	}
	if _, err := reference.ParseNormalizedNamed(s); err != nil {
		if _, path, _ := strings.Cut(s, "/"); hasPort(path) {
			err = errors.New("only its registry may have a port; to put it in a mirror, use image.with_registry")
		}
		return "", fmt.Errorf("%.300q is not an image reference: %.300w", s, err)
	}
	return s, nil
}

// hasPort reports whether one of a path's folders ends in a port, as a registry's name may.
func hasPort(path string) bool {
	_, afterColon, _ := strings.Cut(path, ":")
	port, _, isFolder := strings.Cut(afterColon, "/")
	return isFolder && port != "" && strings.Trim(port, "0123456789") == ""
}

// isPlainReference passes the usual NAME:TAG, for which the library's pattern would be a tenth of all planning.
func isPlainReference(s string) bool {
	name, tag, _ := strings.Cut(s, ":")
	return len(name) <= 200 && len(tag) <= 128 && isWords(name, "._-/") && isWords(tag, "._-")
}

// isWords reports whether s is runs of small letters and digits, with one separator between each two.
func isWords(s, separators string) bool {
	inWord := false
	for _, c := range []byte(s) {
		wasInWord := inWord
		inWord = 'a' <= c && c <= 'z' || '0' <= c && c <= '9'
		if !inWord && (!wasInWord || strings.IndexByte(separators, c) < 0) {
			return false
		}
	}
	return inWord
}
