package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/lockrig/lockrig/checker"
)

const recordFile = "result.json"

// A record is what is kept of one verify. It has nothing of the machine that made it.
type record struct {
	// Lock is the library's name and version, as it reports them.
	Lock    string          `json:"lock"`
	Server  string          `json:"server"`
	TTL     string          `json:"ttl"`
	Verdict checker.Verdict `json:"verdict"`
	Runs    int             `json:"runs"`
	Doubts  []string        `json:"doubts,omitempty"`
	// Findings are the library's own: its violations and avoidable warnings.
	Findings []finding `json:"findings"`
	Limits   []finding `json:"limits"`
}

// A kind is what makes two findings the same.
type kind struct {
	Anomaly  checker.Anomaly  `json:"anomaly"`
	Severity checker.Severity `json:"severity"`
	CauseID  string           `json:"cause_id"`
}

func kindOf(f checker.Finding) kind { return kind{f.Anomaly, f.Severity, f.CauseID} }

type finding struct {
	kind
	Cause string `json:"cause"`
	// Counterexample is a file beside the record. It is empty if the scenario did not show the finding again.
	Counterexample string `json:"counterexample,omitempty"`
	// Simulated says that the counterexample is for the simulator.
	Simulated bool `json:"simulated,omitempty"`
	// AtDefaults says whether the counterexample shows it with the library's own lease too, if that was tried.
	AtDefaults *bool `json:"at_defaults,omitempty"`
}

// load returns nil if the target has not been verified.
func (t target) load() (*record, error) {
	r := new(record)
	err := readJSON(path.Join(t.dir(), recordFile), r)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return r, err
}

// keep replaces the target's folder with a record and its counterexamples, given by file name.
func (t target) keep(r record, files map[string][]byte) error {
	if err := errors.Join(os.RemoveAll(t.dir()), os.MkdirAll(t.dir(), 0o755)); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(path.Join(t.dir(), name), content, 0o644); err != nil {
			return err
		}
	}
	return t.save(r)
}

func (t target) save(r record) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path.Join(t.dir(), recordFile), append(text, '\n'), 0o644)
}
