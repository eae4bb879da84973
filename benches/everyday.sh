#!/bin/bash
# Fills the current folder with the inputs of everyday.txt.
set -euo pipefail
programs=$(dirname "$0")/programs

gawk 'BEGIN { for (n = 0; n < 400000; n++) print n * 2654435761 % 4294967296 }' >numbers.txt
head -n 6000 numbers.txt >short.txt
sort short.txt >shuffled.txt
cp "$programs"/common.* .
cp "$programs"/adi.c source.c
cp "$programs"/wave.cpp source.cpp
cp "$programs"/cholesky.f90 source.f90
echo 'scale = 1200; 4 * a(1); quit' | tr ';' '\n' >pi.bc
printf 'all:\n\tgcc -c source.c\n\tnm source.o\n' >steps.mk

cat >Count.java <<'END'
public class Count {
    public static void main(String[] arguments) {
        var counts = new java.util.TreeMap<Integer, Integer>();
        for (int n = 0; n < 3000000; n++) counts.merge(n % 1009, 1, Integer::sum);
        System.out.println(counts.get(7));
    }
}
END
javac Count.java

# Importing C makes it a dynamic program, so that the agent is loaded.
cat >count.go <<'END'
package main

import "C"

func main() {
	counts := map[int]int{}
	for n := 0; n < 10000000; n++ {
		counts[n%1009]++
	}
	println(counts[7])
}
END
GOPATH=$PWD/go go build count.go
