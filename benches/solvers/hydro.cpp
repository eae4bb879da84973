// A point blast in layered materials, by staggered Lagrangian hydrodynamics on an unstructured mesh of hexahedra.
// Arguments: elements along an edge, and steps. The mesh is one octant, with mirrors on the coordinate planes.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

using Field = std::vector<double>;
using Indices = std::vector<int>;

constexpr double COURANT = 0.3, MOST_STRAIN = 0.05, MOST_GROWTH = 1.1;
constexpr double LINEAR_VISCOSITY = 0.5, QUADRATIC_VISCOSITY = 1.2, HOURGLASS_DAMPING = 0.5;
constexpr double BLAST_ENERGY = 0.2, AMBIENT_ENERGY = 1e-4, LEAST_SOUND_SQUARED = 1e-12;

// Bit d of a corner's number is its side along axis d. Faces come in opposite pairs, and wind outwards.
constexpr int FACES[6][4] = {{0, 4, 6, 2}, {1, 3, 7, 5}, {0, 1, 5, 4}, {2, 6, 7, 3}, {0, 2, 3, 1}, {4, 5, 7, 6}};
// The motions of the corners that one quadrature point cannot see: xy, yz, zx and xyz.
constexpr double HOURGLASS[4][8] = {{1, -1, -1, 1, 1, -1, -1, 1},
                                    {1, 1, -1, -1, -1, -1, 1, 1},
                                    {1, -1, 1, -1, -1, 1, -1, 1},
                                    {-1, 1, 1, -1, 1, -1, -1, 1}};

struct Vec {
    double x, y, z;
};
static inline Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline Vec operator*(double s, Vec a) { return {s * a.x, s * a.y, s * a.z}; }
static inline double dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline Vec cross(Vec a, Vec b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }

struct VectorField {
    Field x, y, z;
    explicit VectorField(int count) : x(count), y(count), z(count) {}
    Vec operator[](int at) const { return {x[at], y[at], z[at]}; }
    void set(int at, Vec value) { x[at] = value.x, y[at] = value.y, z[at] = value.z; }
};

// An ideal gas on top of a cold curve, whose pressure goes with the 5/3 power of the compression.
struct Material {
    double density, gamma, stiffness;
    Indices elements;
};

struct Mesh {
    int nodes, elements;
    VectorField position, velocity, force;
    Field node_mass;
    // The energy is the thermal part, for a unit of mass.
    Field mass, volume, volume_change, width, strain_rate, energy, pressure, viscosity, sound;
    Indices corners, neighbours;
    std::array<Indices, 3> mirrors;
    std::vector<Material> materials;

    explicit Mesh(int n)
        : nodes((n + 1) * (n + 1) * (n + 1)), elements(n * n * n), position(nodes), velocity(nodes), force(nodes),
          node_mass(nodes), mass(elements), volume(elements), volume_change(elements), width(elements),
          strain_rate(elements), energy(elements), pressure(elements), viscosity(elements), sound(elements),
          corners(8 * elements), neighbours(6 * elements) {}

    void gather(const VectorField &field, int element, Vec values[8]) const {
        for (int c = 0; c < 8; c++) values[c] = field[corners[8 * element + c]];
    }
};

static inline Vec face_sum(const Vec p[8], int face) {
    return p[FACES[face][0]] + p[FACES[face][1]] + p[FACES[face][2]] + p[FACES[face][3]];
}

// By the divergence theorem, which is exact for bilinear faces. The width is the volume over the largest face.
static inline double hexahedron_volume(const Vec p[8], double &width) {
    double volume = 0, largest = 0;
    for (int f = 0; f < 6; f++) {
        const Vec normal = cross(p[FACES[f][2]] - p[FACES[f][0]], p[FACES[f][3]] - p[FACES[f][1]]);
        volume += dot(face_sum(p, f) - 4 * p[0], normal) / 24;
        largest = std::max(largest, dot(normal, normal));
    }
    width = 2 * volume / std::sqrt(largest);
    return volume;
}

// The derivative of that volume by each corner's position.
static inline void volume_gradient(const Vec p[8], Vec gradient[8]) {
    for (int c = 0; c < 8; c++) gradient[c] = {0, 0, 0};
    for (int f = 0; f < 6; f++) {
        const int a = FACES[f][0], b = FACES[f][1], c = FACES[f][2], d = FACES[f][3];
        const Vec first = p[c] - p[a], second = p[d] - p[b], sum = face_sum(p, f) - 4 * p[0];
        const Vec normal = cross(first, second), along_first = cross(second, sum), along_second = cross(sum, first);
        gradient[a] = gradient[a] + (normal - along_first);
        gradient[c] = gradient[c] + (normal + along_first);
        gradient[b] = gradient[b] + (normal - along_second);
        gradient[d] = gradient[d] + (normal + along_second);
    }
    for (int c = 0; c < 8; c++) gradient[c] = (1.0 / 24) * gradient[c];
}

static void connect(Mesh &m, int n) {
    const int row = n + 1, strides[3] = {1, n, n * n};
    for (int node = 0; node < m.nodes; node++) {
        const int at[3] = {node % row, node / row % row, node / (row * row)};
        m.position.set(node, {double(at[0]) / n, double(at[1]) / n, double(at[2]) / n});
        for (int d = 0; d < 3; d++)
            if (at[d] == 0) m.mirrors[d].push_back(node);
    }
    for (int e = 0; e < m.elements; e++) {
        const int at[3] = {e % n, e / n % n, e / (n * n)};
        for (int c = 0; c < 8; c++)
            m.corners[8 * e + c] = at[0] + (c & 1) + row * (at[1] + (c >> 1 & 1) + row * (at[2] + (c >> 2)));
        // At the boundary an element is its own neighbour, as its mirror image would be.
        for (int d = 0; d < 3; d++) {
            m.neighbours[6 * e + 2 * d] = at[d] > 0 ? e - strides[d] : e;
            m.neighbours[6 * e + 2 * d + 1] = at[d] < n - 1 ? e + strides[d] : e;
        }
    }
}

// Spherical shells, of which the outer ones have another material near the z axis.
static int material_at(Vec centre) {
    constexpr double RADII[] = {0.2, 0.35, 0.5, 0.7, 0.95};
    const double radius = std::sqrt(dot(centre, centre));
    const int shell = std::upper_bound(std::begin(RADII), std::end(RADII), radius) - std::begin(RADII);
    return shell >= 2 && centre.z > 0.75 * radius ? shell + 4 : shell;
}

static void fill(Mesh &m) {
    m.materials = {{1.0, 1.40, 0, {}},    {1.0, 1.67, 0, {}},    {1.3, 1.50, 0.02, {}}, {0.9, 1.40, 0, {}},
                   {1.6, 1.80, 0.05, {}}, {1.0, 1.40, 0, {}},    {1.1, 1.30, 0, {}},    {1.4, 1.60, 0.03, {}},
                   {0.8, 1.67, 0, {}},    {2.0, 2.00, 0.10, {}}};
    for (int e = 0; e < m.elements; e++) {
        Vec p[8];
        m.gather(m.position, e, p);
        Material &material = m.materials[material_at(0.5 * (p[0] + p[7]))];
        material.elements.push_back(e);
        m.volume[e] = hexahedron_volume(p, m.width[e]);
        m.mass[e] = material.density * m.volume[e];
        m.energy[e] = e == 0 ? BLAST_ENERGY / m.mass[e] : AMBIENT_ENERGY;
        for (int c = 0; c < 8; c++) m.node_mass[m.corners[8 * e + c]] += m.mass[e] / 8;
    }
}

static void add_pressure_forces(const Mesh &m, VectorField &gradients, VectorField &corner_forces) {
    Field stress(m.elements);
    for (int e = 0; e < m.elements; e++) stress[e] = m.pressure[e] + m.viscosity[e];
    for (int e = 0; e < m.elements; e++) {
        Vec p[8], gradient[8];
        m.gather(m.position, e, p);
        volume_gradient(p, gradient);
        for (int c = 0; c < 8; c++) {
            gradients.set(8 * e + c, gradient[c]);
            corner_forces.set(8 * e + c, stress[e] * gradient[c]);
        }
    }
}

// Each mode is first made orthogonal to linear velocity fields, so that real deformation is not damped.
static void damp_hourglass_modes(Mesh &m, const VectorField &gradients, VectorField &corner_forces, double dt) {
    Field drag(m.elements), heating(m.elements);
    for (int e = 0; e < m.elements; e++)
        drag[e] = HOURGLASS_DAMPING * m.mass[e] * m.sound[e] / (64 * std::cbrt(m.volume[e]));
    for (int e = 0; e < m.elements; e++) {
        Vec p[8], v[8], total[8];
        m.gather(m.position, e, p);
        m.gather(m.velocity, e, v);
        for (int c = 0; c < 8; c++) total[c] = corner_forces[8 * e + c];
        for (const auto &mode : HOURGLASS) {
            Vec moment = {0, 0, 0}, rate = {0, 0, 0};
            for (int c = 0; c < 8; c++) moment = moment + mode[c] * p[c];
            moment = (1 / m.volume[e]) * moment;
            double shape[8];
            for (int c = 0; c < 8; c++) shape[c] = mode[c] - dot(moment, gradients[8 * e + c]);
            for (int c = 0; c < 8; c++) rate = rate + shape[c] * v[c];
            for (int c = 0; c < 8; c++) total[c] = total[c] - drag[e] * shape[c] * rate;
            heating[e] += drag[e] * dot(rate, rate);
        }
        for (int c = 0; c < 8; c++) corner_forces.set(8 * e + c, total[c]);
    }
    for (int e = 0; e < m.elements; e++) m.energy[e] += dt * heating[e] / m.mass[e];
}

static void find_forces(Mesh &m, double dt) {
    VectorField gradients(8 * m.elements), corner_forces(8 * m.elements);
    add_pressure_forces(m, gradients, corner_forces);
    damp_hourglass_modes(m, gradients, corner_forces, dt);
    for (int node = 0; node < m.nodes; node++) m.force.set(node, {0, 0, 0});
    for (int corner = 0; corner < 8 * m.elements; corner++) {
        const int node = m.corners[corner];
        m.force.set(node, m.force[node] + corner_forces[corner]);
    }
    for (int node : m.mirrors[0]) m.force.x[node] = 0;
    for (int node : m.mirrors[1]) m.force.y[node] = 0;
    for (int node : m.mirrors[2]) m.force.z[node] = 0;
}

// A leapfrog: velocities are half a step behind positions.
static void move_nodes(Mesh &m, double kick, double dt) {
    VectorField acceleration(m.nodes);
    for (int node = 0; node < m.nodes; node++) acceleration.set(node, (1 / m.node_mass[node]) * m.force[node]);
    for (int node = 0; node < m.nodes; node++) m.velocity.set(node, m.velocity[node] + kick * acceleration[node]);
    for (int node = 0; node < m.nodes; node++) m.position.set(node, m.position[node] + dt * m.velocity[node]);
}

static void measure_elements(Mesh &m, double dt) {
    Field volume(m.elements);
    for (int e = 0; e < m.elements; e++) {
        Vec p[8];
        m.gather(m.position, e, p);
        volume[e] = hexahedron_volume(p, m.width[e]);
    }
    for (int e = 0; e < m.elements; e++)
        if (!(volume[e] > 0)) {
            std::fprintf(stderr, "element %d has turned inside out\n", e);
            std::exit(1);
        }
    for (int e = 0; e < m.elements; e++) m.volume_change[e] = volume[e] - m.volume[e];
    for (int e = 0; e < m.elements; e++) m.strain_rate[e] = 2 * m.volume_change[e] / (dt * (volume[e] + m.volume[e]));
    m.volume.swap(volume);
}

// A limiter compares each element's compression with its neighbours', and turns the viscosity off in smooth flow.
static void find_viscosity(Mesh &m) {
    Field jump(3 * m.elements), slope(3 * m.elements);
    for (int e = 0; e < m.elements; e++) {
        Vec p[8], v[8];
        m.gather(m.position, e, p);
        m.gather(m.velocity, e, v);
        for (int d = 0; d < 3; d++) {
            const Vec axis = 0.25 * (face_sum(p, 2 * d + 1) - face_sum(p, 2 * d));
            const double length = std::sqrt(dot(axis, axis));
            jump[3 * e + d] = 0.25 * dot(face_sum(v, 2 * d + 1) - face_sum(v, 2 * d), axis) / length;
            slope[3 * e + d] = jump[3 * e + d] / length;
        }
    }
    for (const Material &material : m.materials)
        for (int e : material.elements) {
            double linear = 0, quadratic = 0;
            for (int d = 0; d < 3 && m.strain_rate[e] < 0; d++) {
                const double own = slope[3 * e + d], closing = -jump[3 * e + d];
                if (closing < 1e-12) continue;
                const double before = slope[3 * m.neighbours[6 * e + 2 * d] + d] / own;
                const double after = slope[3 * m.neighbours[6 * e + 2 * d + 1] + d] / own;
                const double smooth = std::max(0.0, std::min({0.5 * (before + after), 2 * before, 2 * after, 1.0}));
                linear += closing * (1 - smooth);
                quadratic += closing * closing * (1 - smooth * smooth);
            }
            const double density = m.mass[e] / m.volume[e];
            m.viscosity[e] = density * (LINEAR_VISCOSITY * m.sound[e] * linear + QUADRATIC_VISCOSITY * quadratic);
        }
}

static void thermal_pressure(double gamma, const Field &density, const Field &energy, Field &pressure) {
    for (std::size_t i = 0; i < pressure.size(); i++) pressure[i] = (gamma - 1) * density[i] * energy[i];
}

// Integrates de = -(p + q) dv by the trapezoidal rule, with a predictor and two correctors.
static void update_material(Mesh &m, const Material &material) {
    const Indices &list = material.elements;
    const int count = list.size();
    const double gamma = material.gamma;
    Field density(count), old_density(count), expansion(count), old_energy(count), viscosity(count);
    for (int i = 0; i < count; i++) density[i] = m.mass[list[i]] / m.volume[list[i]];
    for (int i = 0; i < count; i++) expansion[i] = m.volume_change[list[i]] / m.mass[list[i]];
    for (int i = 0; i < count; i++) old_energy[i] = m.energy[list[i]], viscosity[i] = m.viscosity[list[i]];
    for (int i = 0; i < count; i++) old_density[i] = density[i] / (1 - density[i] * expansion[i]);

    Field old_pressure(count), pressure(count), energy(count);
    thermal_pressure(gamma, old_density, old_energy, old_pressure);
    for (int i = 0; i < count; i++) energy[i] = old_energy[i] - (old_pressure[i] + viscosity[i]) * expansion[i];
    for (int pass = 0; pass < 2; pass++) {
        thermal_pressure(gamma, density, energy, pressure);
        for (int i = 0; i < count; i++)
            energy[i] = old_energy[i] - (0.5 * (old_pressure[i] + pressure[i]) + viscosity[i]) * expansion[i];
        for (int i = 0; i < count; i++) energy[i] = std::max(energy[i], 0.0);
    }
    thermal_pressure(gamma, density, energy, pressure);

    Field sound_squared(count);
    for (int i = 0; i < count; i++) sound_squared[i] = gamma * pressure[i] / density[i];
    if (material.stiffness > 0) {
        Field compression(count), root(count);
        for (int i = 0; i < count; i++) compression[i] = density[i] / material.density;
        for (int i = 0; i < count; i++) root[i] = std::cbrt(compression[i]);
        for (int i = 0; i < count; i++) pressure[i] += material.stiffness * (compression[i] * root[i] * root[i] - 1);
        const double scale = 5 * material.stiffness / (3 * material.density);
        for (int i = 0; i < count; i++) sound_squared[i] += scale * root[i] * root[i];
    }
    for (int i = 0; i < count; i++) m.energy[list[i]] = energy[i], m.pressure[list[i]] = pressure[i];
    for (int i = 0; i < count; i++) m.sound[list[i]] = std::sqrt(std::max(sound_squared[i], LEAST_SOUND_SQUARED));
}

static double stable_step(const Mesh &m) {
    double acoustic = HUGE_VAL, fastest_strain = 1e-30;
    for (const Material &material : m.materials) {
        for (int e : material.elements) {
            const double viscous = 4 * QUADRATIC_VISCOSITY * m.width[e] * std::min(m.strain_rate[e], 0.0);
            acoustic = std::min(acoustic, m.width[e] / std::sqrt(m.sound[e] * m.sound[e] + viscous * viscous));
        }
        for (int e : material.elements) fastest_strain = std::max(fastest_strain, std::fabs(m.strain_rate[e]));
    }
    return std::min(COURANT * acoustic, MOST_STRAIN / fastest_strain);
}

static double total_energy(const Mesh &m) {
    double total = 0;
    for (int node = 0; node < m.nodes; node++)
        total += 0.5 * m.node_mass[node] * dot(m.velocity[node], m.velocity[node]);
    for (const Material &material : m.materials)
        for (int e : material.elements) {
            const double compression = m.mass[e] / (m.volume[e] * material.density), root = std::cbrt(compression);
            const double cold = material.stiffness / material.density * (1.5 * root * root + 1 / compression - 2.5);
            total += m.mass[e] * (m.energy[e] + cold);
        }
    return total;
}

static std::uint64_t checksum(const Mesh &m) {
    std::uint64_t sum = 0;
    for (const Field *field : {&m.position.x, &m.position.y, &m.position.z, &m.velocity.x, &m.velocity.y,
                               &m.velocity.z, &m.energy, &m.pressure, &m.viscosity, &m.sound})
        for (double value : *field) {
            std::uint64_t word;
            std::memcpy(&word, &value, sizeof word);
            sum = ((sum << 7 | sum >> 57) ^ word) * 0x100000001b3u;
        }
    return sum;
}

int main(int argc, char **argv) {
    const int n = argc > 1 ? std::atoi(argv[1]) : 24, steps = argc > 2 ? std::atoi(argv[2]) : 350;
    if (n < 2 || n > 400 || steps < 1) {
        std::fprintf(stderr, "usage: %s [elements along an edge, from 2 to 400] [steps]\n", argv[0]);
        return 2;
    }
    Mesh mesh(n);
    connect(mesh, n);
    fill(mesh);
    for (const Material &material : mesh.materials) update_material(mesh, material);
    const double initial_energy = total_energy(mesh);

    // Nothing moves yet, so the limit on strain cannot hold the first step back.
    double time = 0, dt = 0.05 * stable_step(mesh), previous_dt = 0;
    for (int step = 0; step < steps; step++) {
        const double kick = 0.5 * (previous_dt + dt);
        find_forces(mesh, kick);
        move_nodes(mesh, kick, dt);
        measure_elements(mesh, dt);
        find_viscosity(mesh);
        for (const Material &material : mesh.materials) update_material(mesh, material);
        time += dt;
        previous_dt = dt;
        dt = std::min(stable_step(mesh), MOST_GROWTH * dt);
    }
    std::printf("reached t = %.6e with %.6f of the energy\n", time, total_energy(mesh) / initial_energy);
    std::printf("%016llx\n", (unsigned long long)checksum(mesh));
}
