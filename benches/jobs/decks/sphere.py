"""A pulse of light that scatters from a glass sphere."""

import zlib

import meep  # type: ignore[import-not-found]

meep.verbosity(0)
pulse = meep.GaussianSource(frequency=1, fwidth=0.2)
simulation = meep.Simulation(
    cell_size=meep.Vector3(4, 4, 4),
    resolution=12,
    boundary_layers=[meep.PML(0.5)],
    geometry=[meep.Sphere(0.7, material=meep.Medium(index=1.5))],
    sources=[meep.Source(pulse, meep.Ez, center=meep.Vector3(-1.2))],
    eps_averaging=False,  # In so short a run, smoothing the surface would take as long as the time steps.
)
simulation.run(until=40)
print("field", zlib.crc32(simulation.get_efield_z().tobytes()))
