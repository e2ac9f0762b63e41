package process

import (
	"os/exec"
	"syscall"
)

// Shell is a command line for the system's shell.
func Shell(command string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	// cmd.exe does not understand the quoting that os/exec gives to arguments.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /D /S /C "` + command + `"`}
	return cmd
}
