package app

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/nemesis"
)

func sample(t *testing.T) *File {
	t.Setenv("SHOP_TOKEN", `a "b"&c`)
	f, err := Load("testdata/format-1.yaml")
	require.NoError(t, err)
	return f
}

func TestTheSampleOfFormat1Opens(t *testing.T) {
	f := sample(t)
	assert.Equal(t, nemesis.Replica, f.Topology)
	assert.Equal(t, 3, f.Copies)
	assert.Equal(t, 3*time.Minute, f.StartWithin)
	assert.Equal(t, "{db.port}", f.Env["PGPORT"])
	assert.True(t, f.UniqueOrders && f.TellsRepeats())

	req, err := f.Buy.request(t.Context(), "127.0.0.1:1", values{"item": "7", "order": "8"})
	require.NoError(t, err)
	body, _ := io.ReadAll(req.Body)
	assert.JSONEq(t, `{"lines":[{"sku":"sku-7","count":1}],"order":8,"gift":false,"note":"a \"b\"&c"}`, string(body))
	assert.Equal(t, `Bearer a "b"&c`, req.Header.Get("Authorization"))
}

func TestAFileFromWindowsReadsTheSame(t *testing.T) {
	want := sample(t)
	text, err := os.ReadFile(want.Path)
	require.NoError(t, err)
	got, err := read(strings.NewReader("\ufeff"+strings.ReplaceAll(string(text), "\n", " \r\n")), want.Path)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestAnAnswerMeansWhatTheFileLists(t *testing.T) {
	f := sample(t)
	for _, c := range []struct {
		status int
		body   string
		want   Outcome
	}{
		{200, `{"result":{"state":"paid"}}`, Sold},
		{200, `{"result":{"state":"gone"}}`, SoldOut},
		{200, `{"result":{"state":"again"}}`, Repeated},
		{429, `<html>`, Busy},
		{200, `{"result":null}`, Unknown},
		{500, `paid`, Unknown},
	} {
		assert.Equal(t, c.want, f.outcome(answer{status: c.status, body: []byte(c.body)}), c.body)
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	const short = "lockrig: 1\nstart: ./shop\nreset: POST /reset?item={item}\nsold: [200]\n"
	for last, message := range map[string]string{
		"buy: POST /buy?item={itme}":                            `did you mean "{item}"`,
		"buy: POST http://127.0.0.1/buy":                        "a path with no host",
		"buy: {run: 'psql -c {item}'}":                          "$LOCKRIG_ITEM",
		"buy: POST /buy?key={env.LOCKRIG_UNSET}":                "no variable LOCKRIG_UNSET",
		"buy: {request: POST /buy, json: {a: 1}, body: b}":      "only one of",
		"links: {db: 'postgres://u:hunter2@h/d'}\nbuy: POST /b": "host and port alone",
		"busy: [200]\nbuy: POST /buy":                           "listed under sold too",
		"unique-orders: true\nbuy: POST /buy":                   "does not send {order}",
		"copies: 1\nbuy: POST /buy":                             "at least 2",
		"by: POST /buy":                                         `did you mean "buy"`,
	} {
		_, err := read(strings.NewReader(short+last), "shop.yaml")
		require.ErrorContains(t, err, message, last)
		assert.Contains(t, err.Error(), "shop.yaml:5:", last)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
