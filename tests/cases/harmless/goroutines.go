// Go has tiny stacks, and runs its handlers on whatever signal stack the kernel names.
// build: go
// expect: accelerated
package main

/*
void product(int n, double *c, const double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}
*/
import "C"

import (
	"fmt"
	"runtime"
)

const n = 301

func main() {
	a, c := make([]C.double, n*n), make([]C.double, n*n)
	for i := range a {
		a[i] = C.double(i%97) / 13
	}
	sums := make(chan uint64)
	for g := 0; g < 4; g++ {
		go func() {
			state := uint64(1)
			for i := 0; i < 20000000; i++ {
				state = state*6364136223846793005 + 1
			}
			sums <- state
		}()
	}
	for round := 0; round < 20; round++ {
		C.product(n, &c[0], &a[0], &a[0])
		runtime.GC()
	}
	fmt.Println(c[0], c[n*n/2], c[n*n-1], <-sums+<-sums+<-sums+<-sums)
}
