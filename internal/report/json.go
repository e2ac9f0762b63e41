package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/lockrig/lockrig/internal/result"
)

// JSON writes a result as one line. Its findings are always a list.
func JSON(w io.Writer, r result.Result) error {
	if r.Findings == nil {
		r.Findings = []result.Finding{}
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// The line may be read on a terminal, and encoding/json escapes only the ASCII controls.
	var line strings.Builder
	for _, c := range string(encoded) {
		if unicode.In(c, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&line, `\u%04x`, c)
		} else {
			line.WriteRune(c)
		}
	}
	_, err = fmt.Fprintln(w, line.String())
	return err
}
