// As steady.py. Goroutines call into C, on threads that Go's runtime makes and preempts by signals.
package main

/*
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int echoes(int byte, int size)
{
	int ends[2];
	char *sent = memset(malloc(size), byte, size), *got = calloc(1, size);
	int same = pipe(ends) == 0 && write(ends[1], sent, size) == size &&
		   read(ends[0], got, size) == size && memcmp(sent, got, size) == 0;
	free(sent);
	free(got);
	return same && close(ends[0]) == 0 && close(ends[1]) == 0;
}
*/
import "C"

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

const (
	goroutines = 3
	threads    = 12
)

func together(count int, work func(int)) {
	var group sync.WaitGroup
	group.Add(count)
	for i := 0; i < count; i++ {
		go func(i int) {
			defer group.Done()
			work(i)
		}(i)
	}
	group.Wait()
}

// The runtime adds a thread whenever all are busy, and keeps it. So it gets enough of them now.
func makeThreads() {
	var all sync.WaitGroup
	all.Add(threads)
	together(threads, func(int) {
		runtime.LockOSThread()
		all.Done()
		all.Wait()
		C.echoes(0, 4000)
		runtime.UnlockOSThread()
	})
}

func step(i int) {
	size := 1000 * (i + 1)
	if C.echoes(C.int(i), C.int(size)) == 0 ||
		bytes.Count(bytes.Repeat([]byte("go"), size), []byte("og")) != size-1 {
		fmt.Println("wrong")
		os.Exit(1)
	}
}

func main() {
	var turn sync.Mutex
	steps := 0
	makeThreads()
	go func() {
		for ; ; time.Sleep(20 * time.Millisecond) {
			turn.Lock()
			together(goroutines, step)
			steps++
			turn.Unlock()
		}
	}()
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		if input.Text() == "rest" {
			turn.Lock()
			debug.FreeOSMemory()
			fmt.Println(steps)
		} else {
			fmt.Println(steps)
			turn.Unlock()
		}
	}
}
