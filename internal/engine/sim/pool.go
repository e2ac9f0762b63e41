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

// Run simulates and judges a job. If the lock ends the worker, the result is a crash finding with no history.
func (p *Pool) Run(ctx context.Context, job rig.Job, keep rig.Keep) (result rig.Result, err error) {
	var w *worker
	select {
	case w = <-p.slots:
	case <-ctx.Done():
		return result, ctx.Err()
	}
	defer func() { p.slots <- w }()
	if w == nil {
		if w, err = startWorker(ctx, p.args); err != nil {
			return result, fmt.Errorf("the simulator did not start: %w", err)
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
			return result, ctx.Err()
		} else if err != nil {
			return crashed(ended.log.cause()), nil
		}
	}
	switch {
	case res.Unsupported != nil:
		return result, res.Unsupported
	case res.NotStarted:
		return result, fmt.Errorf("%w%s", rig.ErrNotStarted, strings.TrimPrefix(res.Error, rig.ErrNotStarted.Error()))
	case res.Error != "":
		return result, errors.New(res.Error)
	}
	return res.Result, nil
}

func crashed(why string) rig.Result {
	var r rig.Result
	r.Findings = []checker.Finding{{
		Anomaly: checker.Crash, Severity: checker.Warning, Count: 1, Culprit: -1,
		Summary: "The lock ended its process: " + why,
		Cause:   "the lock panicked outside a call, or never let time pass",
	}}
	r.Doubts, r.Trouble = []string{rig.EndedItsProcess}, rig.EndedItsProcess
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
