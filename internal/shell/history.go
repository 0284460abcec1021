package shell

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// savedLines is how many lines of history outlive a run.
const savedLines = 1000

// secretPattern is loose on purpose: a mistyped command holds the same secret.
// After "auth:", "digest:" or a typo of addauth there may be a clear password too.
var secretPattern = regexp.MustCompile(`(?i)^(\W*ad+[-_ ]?au\w*\W*?(?:\s+(?:digest|ip|x509|sasl|ensemble)\b)?|\s*\S+\s+digest)\s.*|(\b(?:auth|digest):[^:\s]+:)[^\s,]+:`)

func withoutSecret(line string) string {
	return secretPattern.ReplaceAllStringFunc(line, func(match string) string {
		groups := secretPattern.FindStringSubmatch(match)
		if groups[1] != "" {
			return groups[1] + " ***"
		}
		return groups[2] + "***:"
	})
}

// loadHistory returns the last saved lines, and trims a file that has grown to twice as many.
func loadHistory(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, os.MkdirAll(filepath.Dir(path), 0o700)
	}
	all := slices.Collect(strings.Lines(string(data)))
	kept := all[max(0, len(all)-savedLines):]
	if len(all) >= 2*savedLines {
		err = renameio.WriteFile(path, []byte(strings.Join(kept, "")), 0o600)
	}
	for i, line := range kept {
		kept[i] = strings.TrimRight(line, "\r\n")
	}
	return kept, err
}

// saveHistory leaves out a line that holds a secret: recalled with a mask, it would set a wrong one.
func saveHistory(path, line string) error {
	if withoutSecret(line) != line {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}
