"""The gradients of frames, for an OpenCV that has its own threads. Arguments: frames, width and height."""

import sys
import zlib

import cv2
import numpy

frames, width, height = map(int, sys.argv[1:4])
scenes = numpy.random.default_rng(1).integers(0, 256, (3, height, width, 3), dtype=numpy.uint8)
total = 0
for time in range(frames):
    grey = cv2.cvtColor(scenes[time % 3], cv2.COLOR_BGR2GRAY)
    across = cv2.Sobel(grey, cv2.CV_32F, 1, 0)
    down = cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    magnitude, angle = cv2.cartToPolar(across, down)
    total = zlib.crc32(magnitude[time % height].data, zlib.crc32(angle[time % height].data, total))
print(total, [zlib.crc32(mat.data) for mat in [grey, across, down, magnitude, angle]])
