// Renders shiny balls on a chequered floor, with shadows and reflections.
// Shows: virtual calls, recursion, libm, uneven iterations.
#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>
#include "common.h"

struct Vector {
    double x, y, z;
    Vector operator+(Vector other) const { return {x + other.x, y + other.y, z + other.z}; }
    Vector operator-(Vector other) const { return {x - other.x, y - other.y, z - other.z}; }
    Vector operator*(double factor) const { return {x * factor, y * factor, z * factor}; }
    double dot(Vector other) const { return x * other.x + y * other.y + z * other.z; }
    Vector unit() const { return *this * (1 / std::sqrt(dot(*this))); }
};

struct Ray {
    Vector origin, direction;
};

struct Shape {
    virtual ~Shape() = default;
    // Negative if the ray misses.
    virtual double distance(const Ray &ray) const = 0;
    virtual Vector normal(Vector point) const = 0;
    virtual double shade(Vector point) const = 0;
};

struct Ball : Shape {
    Vector centre;
    double radius;
    Ball(Vector centre, double radius) : centre(centre), radius(radius) {}
    double distance(const Ray &ray) const override {
        const Vector offset = centre - ray.origin;
        const double along = offset.dot(ray.direction), square = along * along - offset.dot(offset) + radius * radius;
        return square < 0 ? -1 : along - std::sqrt(square);
    }
    Vector normal(Vector point) const override { return (point - centre).unit(); }
    double shade(Vector) const override { return 0.7; }
};

struct Floor : Shape {
    double distance(const Ray &ray) const override {
        return ray.direction.y < 0 ? -ray.origin.y / ray.direction.y : -1;
    }
    Vector normal(Vector) const override { return {0, 1, 0}; }
    double shade(Vector point) const override { return std::sin(point.x) * std::sin(point.z) > 0 ? 0.9 : 0.2; }
};

using Scene = std::vector<std::unique_ptr<Shape>>;

static const Shape *first_hit(const Scene &scene, const Ray &ray, double &nearest) {
    const Shape *hit = nullptr;
    nearest = INFINITY;
    for (const auto &shape : scene) {
        const double distance = shape->distance(ray);
        if (distance > 1e-6 && distance < nearest) {
            nearest = distance;
            hit = shape.get();
        }
    }
    return hit;
}

static double trace(const Scene &scene, const Ray &ray, int bounces) {
    const Vector sun = Vector{1, 2, -1}.unit();
    double distance;
    const Shape *shape = first_hit(scene, ray, distance);
    if (!shape) return 0.3 + std::pow(std::max(0.0, ray.direction.dot(sun)), 40.5);
    const Vector point = ray.origin + ray.direction * distance, normal = shape->normal(point);
    const double light = first_hit(scene, {point, sun}, distance) ? 0 : std::max(0.0, normal.dot(sun));
    const double own = shape->shade(point) * (0.1 + light);
    if (bounces == 0) return own;
    const Ray reflected{point, ray.direction - normal * (2 * ray.direction.dot(normal))};
    return 0.6 * own + 0.4 * trace(scene, reflected, bounces - 1);
}

int main(int argc, char **argv) {
    const int height = scaled(argc, argv, 1400), width = opaque(1920), balls = opaque(80);
    Scene scene;
    scene.push_back(std::make_unique<Floor>());
    for (int i = 0; i < balls; i++) {
        const double radius = 0.3 + 0.7 * next_random();
        scene.push_back(std::make_unique<Ball>(Vector{20 * next_random() - 10, radius, 20 * next_random()}, radius));
    }
    std::vector<float> image(width * height);
#pragma omp parallel for schedule(dynamic)
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            const Vector direction{(x + 0.5) / width - 0.5, 0.1 - 0.7 * y / height, 1};
            image[y * width + x] = trace(scene, {{0, 4, -6}, direction.unit()}, 5);
        }
    print_checksum(image.data(), image.size() * sizeof(float));
}
