//go:build unix

package process

import "os/exec"

// Shell is a command line for the system's shell.
func Shell(command string) *exec.Cmd { return exec.Command("/bin/sh", "-c", command) }
