package result

import "time"

// Seen is what a history, a set of logs or a capture had in it.
type Seen struct {
	Grants   int `json:"grants"`
	Refusals int `json:"refusals"`
	// Locks counts the names that were granted, and Clients those that asked. A capture does not show clients.
	Locks   int `json:"locks"`
	Clients int `json:"clients,omitempty"`
	Sales   int `json:"sales,omitempty"`
	// Commands counts the lines of a capture.
	Commands int `json:"commands,omitempty"`
	// From and To are the first and the last time, on the recording's clock.
	From time.Duration `json:"from_ns"`
	To   time.Duration `json:"to_ns"`
	// Skew is what was allowed for between two processes' times.
	Skew time.Duration `json:"skew_ns,omitempty"`
}
