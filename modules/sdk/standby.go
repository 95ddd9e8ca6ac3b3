package sdk

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"krikri/internal/system/scratch"
)

// standBy starts a process that reads the program's output if this one is killed. The program would
// otherwise die of its next line. It also keeps the task's folder, which may be nil, from being swept.
// A host that cannot start one runs the program all the same.
func (p *process) standBy(folder *scratch.Folder) (dismiss func()) {
	cmd := exec.Command("/bin/sh", "-c", `read -r _; for fd; do cat <&"$fd" & done`, "standby")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, pipe := range p.outputs {
		if own := reopen(pipe); own != nil {
			defer own.Close()
			cmd.Args = append(cmd.Args, fmt.Sprint(3+len(cmd.ExtraFiles)))
			cmd.ExtraFiles = append(cmd.ExtraFiles, own)
		}
	}
	if folder != nil {
		cmd.ExtraFiles = append(cmd.ExtraFiles, folder.Lock())
	}
	// The shell's input ends when this process does.
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// reopen returns a pipe's end that shares no flags with the given one, or nil.
func reopen(pipe *os.File) (own *os.File) {
	raw, err := pipe.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { own, _ = os.Open(fmt.Sprint("/proc/self/fd/", fd)) })
	}
	return own
}
