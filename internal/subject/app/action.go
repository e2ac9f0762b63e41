package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/yamlfile"
)

// An Action is a request to a copy, or a command in its place.
type Action struct {
	// Request is a method and a path.
	Request string            `yaml:"request"`
	Headers map[string]string `yaml:"headers"`
	JSON    jsonBody          `yaml:"json"`
	Form    map[string]string `yaml:"form"`
	Body    string            `yaml:"body"`
	// Run is a command for the shell.
	Run string `yaml:"run"`
	// Field is where in the answer's JSON the outcome, the stock or the state is.
	Field string `yaml:"field"`
	// Keep names fields of the answer, for the rest of the run.
	Keep map[string]string `yaml:"keep"`

	// path is its place in the file, as in "calls.deposit".
	path string
}

// shortAction reads the one-line form. What begins like a request and is none is left for validate to explain.
func shortAction(text string) Action {
	if likeRequest.MatchString(text) {
		return Action{Request: text}
	}
	return Action{Run: text}
}

var (
	requestLine = regexp.MustCompile(`^\s*([A-Za-z]+)\s+(/\S*)\s*$`)
	headerName  = regexp.MustCompile(`^[\w.-]+$`)
	likeRequest = regexp.MustCompile(`^\s*((?i:GET|POST|PUT|PATCH|DELETE)\s|[A-Z]+\s+/\S*\s*$|https?://|/\S*[?{])`)
)

// texts are the parts that may hold placeholders, by their paths below the action.
func (a *Action) texts() map[string]string {
	texts := map[string]string{"": a.Request, ".json": a.JSON.Text, ".body": a.Body}
	for name, value := range a.Headers {
		texts[".headers."+name] = value
	}
	for name, value := range a.Form {
		texts[".form."+name] = value
	}
	return texts
}

func (a *Action) mentions(text string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.texts())), func(part string) bool { return strings.Contains(part, text) })
}

func (a *Action) validate(names []string) error {
	path, bodies := a.path, 0
	pasted := slices.IndexFunc(names, func(name string) bool {
		return strings.Count(a.Run, "{"+name+"}") > strings.Count(a.Run, "${"+name+"}")
	})
	for _, given := range []bool{a.JSON.Text != "", a.Form != nil, a.Body != ""} {
		if given {
			bodies++
		}
	}
	switch {
	case (a.Request == "") == (a.Run == ""):
		return yamlfile.At(path, errors.New(`needs either a "request" or a command to "run"`))
	case a.Run != "" && (bodies > 0 || a.Headers != nil):
		return yamlfile.At(path, errors.New("a command takes no headers and no body"))
	case pasted >= 0:
		name := names[pasted]
		return yamlfile.At(path+".run", fmt.Errorf(`a command gets its values in the environment: write "$%s" for {%s}`, variable(name),
			name))
	case a.Run != "":
		return nil
	case !requestLine.MatchString(a.Request):
		return yamlfile.At(path,
			errors.New(`expected a method and a path with no host, as in "POST /buy?item={item}"; a command goes under "run"`))
	case bodies > 1:
		return yamlfile.At(path, errors.New(`takes only one of "json", "form" and "body"`))
	}
	texts := a.texts()
	for _, part := range slices.Sorted(maps.Keys(texts)) {
		err := checkPlaceholders(texts[part], names)
		name, isHeader := strings.CutPrefix(part, ".headers.")
		if isHeader && (!headerName.MatchString(name) || strings.ContainsAny(header(texts[part], nil), "\r\n")) {
			err = errors.New("a header is a name without spaces, and one line of text")
		}
		if err != nil {
			return yamlfile.At(path+part, err)
		}
	}
	if _, err := a.request(context.Background(), "127.0.0.1:1", nil); err != nil {
		return yamlfile.At(path, withoutURL(err))
	}
	return nil
}

func header(text string, v values) string { return strings.TrimSpace(v.fill(text, asIs)) }

// inURL escapes text for a path and for a query alike, where a space is %20.
func inURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// variable is the name under which a command gets a value.
func variable(name string) string { return "LOCKRIG_" + strings.ToUpper(name) }

// withoutURL keeps a query, which may hold a credential, out of a message.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func (a *Action) request(ctx context.Context, addr string, v values) (*http.Request, error) {
	body, kind := v.fill(a.Body, asIs), ""
	switch {
	case a.JSON.Text != "":
		body, kind = v.fill(a.JSON.Text, insideQuotes), "application/json"
	case a.Form != nil:
		form := url.Values{}
		for name, value := range a.Form {
			form.Set(name, v.fill(value, asIs))
		}
		body, kind = form.Encode(), "application/x-www-form-urlencoded"
	}
	line := requestLine.FindStringSubmatch(a.Request)
	req, err := http.NewRequestWithContext(ctx, strings.ToUpper(line[1]), "http://"+addr+v.fill(line[2], inURL), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if kind != "" {
		req.Header.Set("Content-Type", kind)
	}
	for name, value := range a.Headers {
		req.Header.Set(name, header(value, v))
	}
	req.Host = req.Header.Get("Host")
	return req, nil
}
