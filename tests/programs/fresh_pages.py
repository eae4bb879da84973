"""Makes library calls, and prints whether arrays that are larger than any before then start as zeros."""

import cv2
import numpy

frame = numpy.full((300, 400), 3, dtype=numpy.float32)
for _ in range(200):
    doubled = cv2.add(frame, frame)
kept = [cv2.add(frame, frame) for _ in range(40)]
del kept
print([bool(numpy.empty(megabytes << 20, dtype=numpy.uint8).any()) for megabytes in (4, 8, 16)])
