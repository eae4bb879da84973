"""The HOG calls from Python. Arguments: frames, width and height."""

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
    magnitude, angle = cv2.cartToPolar(across, down, angleInDegrees=True)
    _, upper = cv2.threshold(angle, 180, 180, cv2.THRESH_BINARY)
    half_turn = cv2.convertScaleAbs(upper)
    folded = cv2.subtract(angle, half_turn, dtype=cv2.CV_32F)
    _, wrap = cv2.threshold(folded, 170, -180, cv2.THRESH_BINARY)
    wrapped = cv2.add(folded, wrap)
    bins = cv2.divide(wrapped, 20, dtype=cv2.CV_8U)
    total += int(bins[time % height, time % width])
mats = [grey, across, down, magnitude, angle, upper, half_turn, folded, wrap, wrapped, bins]
print(total, [zlib.crc32(mat.data) for mat in mats])
