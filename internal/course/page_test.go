package course

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/report/browsertest"
)

// opening is the first words of some prose, as a page shows them.
func opening(markdown string) string {
	paragraph, _, _ := strings.Cut(markdown, "\n\n")
	words := strings.Fields(strings.ReplaceAll(paragraph, "`", ""))
	return strings.Join(words[:min(len(words), 8)], " ")
}

func TestNothingThatAnswersShowsBeforeTheReveal(t *testing.T) {
	var page strings.Builder
	require.NoError(t, finished(t).HTML(&page))
	script, err := os.ReadFile("../report/testdata/course.js")
	require.NoError(t, err)
	var saw struct {
		Questions []struct {
			Question, Before, After string
			Early                   int
		}
		Cut      []string
		Contents int
	}
	browsertest.Drive(t, page.String(), string(script), &saw)

	asked := saw.Questions
	for _, l := range All() {
		for i, p := range l.Parts {
			if p.Ask == "" {
				continue
			}
			require.NotEmpty(t, asked)
			require.Less(t, i+1, len(l.Parts), "%s ends on a question", l.Name)
			q, answer := asked[0], opening(l.Parts[i+1].Say)
			assert.Equal(t, strings.TrimSpace(p.Ask), q.Question)
			assert.Zero(t, q.Early, q.Question)
			assert.NotContains(t, q.Before, answer)
			assert.Contains(t, q.After, answer, "%s has no button, or the button shows no answer", q.Question)
			asked = asked[1:]
		}
	}
	assert.Empty(t, saw.Cut, "on a phone")
	assert.Equal(t, len(All()), saw.Contents)
}

func TestThePageGivesTheVerdictThatRunGives(t *testing.T) {
	for _, name := range []string{"wrong-release", "fencing", "failover"} {
		l := lesson(t, name)
		whole := l.Parts[1].Run
		require.True(t, whole.Whole)
		require.Equal(t, checker.Fail, ran(t, whole.setting).Verdict)
		var page strings.Builder
		require.NoError(t, finished(t, l).HTML(&page))
		assert.Equal(t, 2, strings.Count(page.String(), ">FAIL<"), name)
		assert.Equal(t, 1, strings.Count(page.String(), "<h3>What happened</h3>"), name)
	}
}
