"""One call of numpy or scipy. The first argument is the order, and the second picks the call."""

import sys
import zlib

import numpy

order, call = int(sys.argv[1]), sys.argv[2]
random = numpy.random.default_rng(1)
if call == "int64":
    result = random.integers(-1000, 1000, (order, order)) @ random.integers(-1000, 1000, (order, order))
elif call == "strided":
    result = random.random((order, 2 * order))[:, ::2] @ random.random((order, 2 * order))[:, ::2]
else:
    from scipy.sparse.csgraph import floyd_warshall

    result = floyd_warshall(random.random((order, order)))
print(zlib.crc32(result.data))
