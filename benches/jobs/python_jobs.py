"""Runs the job that the argument names, and prints a checksum of its result. Each job imports only what it needs."""

import sys
import zlib
from typing import TypeAlias

import numpy

Array: TypeAlias = numpy.ndarray
RANDOM = numpy.random.default_rng(1)


def correlations() -> Array:
    import pandas

    return numpy.asarray(pandas.DataFrame(RANDOM.random((3000, 900))).corr())


def rank_correlations() -> Array:
    import pandas

    table = pandas.DataFrame(RANDOM.random((2000, 190)))
    return numpy.asarray(table.mask(RANDOM.random(table.shape) < 0.02).corr(method="spearman"))


def gaussian_blur() -> Array:
    from scipy.ndimage import gaussian_filter

    return numpy.asarray(gaussian_filter(RANDOM.random((5000, 5000)), 20))


def medians() -> Array:
    from scipy.ndimage import median_filter

    return numpy.asarray(median_filter(RANDOM.random((2600, 2600)), 7))


def rotations() -> Array:
    from scipy.ndimage import rotate

    picture = RANDOM.random((3000, 3000))
    return numpy.stack([rotate(picture, angle, reshape=False).sum(axis=0) for angle in range(10, 70, 10)])


def distances() -> Array:
    from scipy.spatial.distance import cdist

    return numpy.asarray(cdist(*RANDOM.random((2, 6000, 256))))


def periodogram() -> Array:
    from scipy.signal import lombscargle

    nights = numpy.cumsum(RANDOM.exponential(1.0, 6000))
    return numpy.asarray(lombscargle(nights, numpy.sin(nights) + RANDOM.random(6000), numpy.linspace(0.01, 3, 20_000)))


def diffuse(values: Array, steps: int) -> Array:
    """Averages over the neighbours in a random graph."""
    from scipy.sparse import coo_matrix

    nodes = len(values)
    edges = RANDOM.integers(0, nodes, (2, 32 * nodes))
    graph = coo_matrix((RANDOM.random(32 * nodes) / 32, tuple(edges)), shape=(nodes, nodes)).tocsr()
    for _ in range(steps):
        values = graph @ values + 0.5
    return values


def sparse_by_vector() -> Array:
    return diffuse(RANDOM.random(50_000), 3000)


def sparse_by_columns() -> Array:
    return diffuse(RANDOM.random((25_000, 16)), 600)


def spectra() -> Array:
    from scipy.fft import fft2, ifft2

    wave = RANDOM.random((2048, 2048)) + 0j
    phases = numpy.exp(1j * RANDOM.random((2048, 2048)))
    for _ in range(30):
        wave = ifft2(fft2(wave) * phases)
    return wave


def forest() -> Array:
    from sklearn.ensemble import RandomForestRegressor

    points = RANDOM.random((12_000, 20))
    model = RandomForestRegressor(25, random_state=1).fit(points, numpy.sin(points * 3).sum(axis=1))
    return numpy.asarray(model.predict(points))


def neighbours() -> Array:
    from sklearn.neighbors import KDTree

    return numpy.asarray(KDTree(RANDOM.random((100_000, 8))).query(RANDOM.random((40_000, 8)), k=10)[0])


def nonlocal_means() -> Array:
    from skimage.restoration import denoise_nl_means

    return numpy.asarray(denoise_nl_means(RANDOM.random((1200, 1200)), h=0.3))


def bilateral() -> Array:
    from skimage.restoration import denoise_bilateral

    return numpy.asarray(denoise_bilateral(RANDOM.random((1450, 1450)), sigma_color=0.1, sigma_spatial=3))


print(zlib.crc32(numpy.ascontiguousarray(globals()[sys.argv[1]]()).data))
