// Command peak runs a program, and writes its peak memory in KiB to a file. A benchmark cannot ask
// the kernel itself, because a child's figure starts from that of the process that started it.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
)

func main() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if err == nil {
		err = os.WriteFile(os.Args[1], fmt.Append(nil, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss), 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
}
