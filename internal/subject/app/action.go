package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/process"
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
	// Field is where in the answer's JSON the outcome or the stock is.
	Field string `yaml:"field"`
}

var (
	requestLine = regexp.MustCompile(`^\s*([A-Za-z]+)\s+(/\S*)\s*$`)
	headerName  = regexp.MustCompile(`^[\w.-]+$`)
	ownValue    = regexp.MustCompile(`(?:^|[^$])\{(item|order|stock)\}`)
)

// texts are the parts that may hold placeholders, by their paths below the action.
func (a *Action) texts() map[string]string {
	texts := map[string]string{"": a.Request, ".json": a.JSON.text, ".body": a.Body}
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

func (a *Action) validate(path string, names []string) error {
	bodies := 0
	for _, given := range []bool{a.JSON.text != "", a.Form != nil, a.Body != ""} {
		if given {
			bodies++
		}
	}
	switch pasted := ownValue.FindStringSubmatch(a.Run); {
	case (a.Request == "") == (a.Run == ""):
		return yamlfile.At(path, errors.New(`needs either a "request" or a command to "run"`))
	case a.Run != "" && (bodies > 0 || a.Headers != nil):
		return yamlfile.At(path, errors.New("a command takes no headers and no body"))
	case pasted != nil:
		return yamlfile.At(path+".run", fmt.Errorf(`a command gets its values in the environment: write "$%s" for {%s}`, variable(pasted[1]), pasted[1]))
	case a.Run != "":
		return nil
	case !requestLine.MatchString(a.Request):
		return yamlfile.At(path, errors.New(`expected a method and a path with no host, as in "POST /buy?item={item}"; a command goes under "run"`))
	case bodies > 1:
		return yamlfile.At(path, errors.New(`takes only one of "json", "form" and "body"`))
	}
	texts := a.texts()
	for _, part := range slices.Sorted(maps.Keys(texts)) {
		err := checkPlaceholders(texts[part], names)
		if name, isHeader := strings.CutPrefix(part, ".headers."); isHeader && (!headerName.MatchString(name) || strings.ContainsAny(header(texts[part], nil), "\r\n")) {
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
	case a.JSON.text != "":
		body, kind = v.fill(a.JSON.text, insideQuotes), "application/json"
	case a.Form != nil:
		form := url.Values{}
		for name, value := range a.Form {
			form.Set(name, v.fill(value, asIs))
		}
		body, kind = form.Encode(), "application/x-www-form-urlencoded"
	}
	line := requestLine.FindStringSubmatch(a.Request)
	// A space is %20 in a path and in a query alike.
	target := v.fill(line[2], func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") })
	req, err := http.NewRequestWithContext(ctx, strings.ToUpper(line[1]), "http://"+addr+target, strings.NewReader(body))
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

// largestAnswer is how much of an answer is read.
const largestAnswer = 1 << 20

// An answer is a response, or a command's exit status and output.
type answer struct {
	status    int
	body      []byte
	byCommand bool
	// complaint is a command's standard error.
	complaint string
}

func (a answer) ok() bool { return a.byCommand && a.status == 0 || !a.byCommand && a.status/100 == 2 }

// String has none of the application's own text, so that it may be recorded.
func (a answer) String() string {
	if a.byCommand {
		return fmt.Sprintf("exit status %d", a.status)
	}
	return fmt.Sprintf("status %d", a.status)
}

// quoted is for a message to the user.
func (a answer) quoted() string {
	if text := strings.TrimSpace(string(a.body) + "\n" + a.complaint); text != "" {
		return fmt.Sprintf("%s, %.300q", a, text)
	}
	return a.String()
}

// client uses no proxy and follows no redirect, so it talks to the copy alone. Each request
// has a connection of its own: on a kept one, Go may send a request a second time.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (c *Copy) do(ctx context.Context, a *Action, v values) (answer, error) {
	if a.Run != "" {
		return c.run(ctx, a.Run, v)
	}
	req, err := a.request(ctx, c.addr, v)
	if err != nil {
		return answer{}, withoutURL(err)
	}
	response, err := client.Do(req)
	if err != nil {
		return answer{}, withoutURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	return answer{status: response.StatusCode, body: body}, err
}

func (c *Copy) run(ctx context.Context, command string, v values) (answer, error) {
	cmd := c.command(command)
	for name, value := range v {
		cmd.Env = append(cmd.Env, variable(name)+"="+value)
	}
	var output capped
	var complaint process.Tail
	cmd.Stdout, cmd.Stderr = &output, &complaint
	p, err := process.Start(cmd)
	if err != nil {
		return answer{}, err
	}
	defer context.AfterFunc(ctx, p.Kill)()
	<-p.Done()
	if exit, ok := errors.AsType[*exec.ExitError](p.Err()); p.Err() != nil && (!ok || !exit.Exited()) {
		return answer{}, errors.Join(ctx.Err(), p.Err())
	}
	return answer{status: cmd.ProcessState.ExitCode(), body: output.kept.Bytes(), byCommand: true, complaint: complaint.String()}, nil
}

// capped keeps the start of what is written to it.
type capped struct{ kept bytes.Buffer }

func (c *capped) Write(p []byte) (int, error) {
	c.kept.Write(p[:min(len(p), largestAnswer-c.kept.Len())])
	return len(p), nil
}
