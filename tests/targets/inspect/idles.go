// Says that it runs, then echoes its input.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	fmt.Println("ready")
	io.Copy(os.Stdout, os.Stdin)
}
