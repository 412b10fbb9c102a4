// As waiter.c, in Go.
package main

import (
	"bufio"
	"fmt"
	"os"
	"syscall"
)

const prSetPtracer = 0x59616d61

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, prSetPtracer, ^uintptr(0), 0)
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println("ok")
	}
}
