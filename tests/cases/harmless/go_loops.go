// Go's own loops are declined, and ticks leave the goroutines' tiny stacks alone.
// build: go
// expect: says Go code
package main

// // This links the program dynamically.
import "C"

import "fmt"

func main() {
	sums := make(chan uint64)
	for g := uint64(0); g < 16; g++ {
		go func(state uint64) {
			for i := 0; i < 20000000; i++ {
				state = state*6364136223846793005 + 1
			}
			sums <- state
		}(g)
	}
	total := uint64(0)
	for g := 0; g < 16; g++ {
		total += <-sums
	}
	fmt.Println(total)
}
