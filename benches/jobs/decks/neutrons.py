"""Neutrons of 1 eV that slow down in water. Debian has no Python module for NCrystal, so this calls its C interface."""

import zlib
from array import array
from ctypes import CDLL, c_ulong, c_void_p

NEUTRONS, COLLISIONS = 100_000, 100


def address(values: "array[float]") -> c_void_p:
    return c_void_p(values.buffer_info()[0])


ncrystal = CDLL("libNCrystal.so.1")
create = ncrystal.ncrystal_create_scatter_builtinrng
create.restype = c_void_p
water = c_void_p(create(b"LiquidWaterH2O_T293.6K.ncmat", c_ulong(1)))
before, after, cosines = (array("d", [1.0]) * NEUTRONS for _ in range(3))
for _ in range(COLLISIONS):
    ncrystal.ncrystal_samplescatterisotropic_many(
        water, address(before), c_ulong(NEUTRONS), c_ulong(1), address(after), address(cosines)
    )
    before, after = after, before
print(sum(before) / NEUTRONS, zlib.crc32(before + cosines))
