package sim

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
)

// mostLeaks is how many runs may leave goroutines in a worker before it is replaced.
const mostLeaks = 100

// A Pool runs jobs in worker processes, one for each core, so that a lock that
// takes its process down costs one run. It is safe for concurrent use.
type Pool struct {
	args []string
	// slots holds the idle workers; nil stands for one that is yet to start.
	slots chan *worker
}

// NewPool makes a pool whose workers are this program, run with args. There
// it must call Main or Serve if IsWorker.
func NewPool(args ...string) *Pool {
	p := &Pool{args: args, slots: make(chan *worker, runtime.GOMAXPROCS(0))}
	for range cap(p.slots) {
		p.slots <- nil
	}
	return p
}

// Size is how many jobs run at once.
func (p *Pool) Size() int { return cap(p.slots) }

// Close waits for the jobs that are running, and ends the workers.
func (p *Pool) Close() {
	for range cap(p.slots) {
		if w := <-p.slots; w != nil {
			w.stop()
		}
	}
}

// Run simulates and judges a job, whose recording it gives only under [result.KeepHistory].
// If the lock ends the worker, the result is a crash finding with no history.
func (p *Pool) Run(ctx context.Context, job rig.Job, keep result.Keep) (recording rig.Recording, judged result.Result, err error) {
	var w *worker
	select {
	case w = <-p.slots:
	case <-ctx.Done():
		return recording, judged, ctx.Err()
	}
	defer func() { p.slots <- w }()
	if w == nil {
		if w, err = startWorker(ctx, p.args); err != nil {
			return recording, judged, fmt.Errorf("the simulator did not start: %w", err)
		}
	}
	var res response
	interrupt := context.AfterFunc(ctx, w.stop)
	if err = w.requests.Encode(request{job, keep}); err == nil {
		err = w.responses.Decode(&res)
	}
	if res.Leaked {
		w.leaks++
	}
	if ended := w; !interrupt() || err != nil || w.leaks >= mostLeaks {
		w = nil
		if ended.stop(); ctx.Err() != nil {
			return recording, judged, ctx.Err()
		} else if err != nil {
			return recording, crashed(ended.log.cause()), nil
		}
	}
	switch {
	case res.Unsupported != nil:
		return recording, judged, res.Unsupported
	case res.NotStarted:
		return recording, judged, fmt.Errorf("%w%s", rig.ErrNotStarted, strings.TrimPrefix(res.Error, rig.ErrNotStarted.Error()))
	case res.Error != "":
		return recording, judged, errors.New(res.Error)
	}
	return res.Recording, res.Result, nil
}

func crashed(why string) result.Result {
	const ended = "the lock ended its process before the run was over"
	r := result.Result{Runs: 1, Engine: Name, Doubts: []string{ended}, Trouble: result.Trouble{ID: result.EndedProcess, Text: ended}}
	r.Findings = []result.Finding{{Finding: checker.Finding{
		Anomaly: checker.Crash, Severity: checker.Warning, Avoidable: checker.Avoidable, Count: 1, Culprit: -1,
		Summary: "The lock ended its process: " + why,
		Cause:   "the lock panicked outside a call, or never let time pass", CauseID: "ended-process",
	}}}
	r.Decide(checker.Limit)
	return r
}

type worker struct {
	process   *process.Process
	requests  *gob.Encoder
	responses *gob.Decoder
	log       *lastWords
	leaks     int
}

func startWorker(ctx context.Context, args []string) (*worker, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	w := &worker{log: &lastWords{}}
	cmd := exec.Command(program, args...)
	// One thread is faster here.
	cmd.Env = append(os.Environ(), workerEnv+"=1", "GOMAXPROCS=1", "GODEBUG="+seedable(os.Getenv("GODEBUG"), metrics.All()))
	cmd.Stderr = w.log
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// Both pipes are closed when the worker exits.
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if w.process, err = process.Start(cmd); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, w.stop)()
	answers := bufio.NewReader(out)
	for line := ""; !strings.HasSuffix(line, greeting); {
		if line, err = answers.ReadString('\n'); err != nil {
			w.stop()
			return nil, errors.Join(ctx.Err(), fmt.Errorf("its worker ended: %s", w.log.cause()))
		}
	}
	w.requests, w.responses = gob.NewEncoder(in), gob.NewDecoder(answers)
	return w, nil
}

func (w *worker) stop() { w.process.Kill() }
