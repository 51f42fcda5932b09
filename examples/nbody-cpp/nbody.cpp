// Star clusters under their own gravity. This example shows rankscope's C++ hooks, and patches that move.
//
// A patch is a part of the domain whose time and metrics are recorded separately. Here it is the bounding box of a
// cluster. Every rank holds the positions of all stars, and moves those of its own clusters.
//
//     cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
//     mpirun -n 4 build/nbody [STEPS]
#include <mpi.h>
#include <rankscope.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Point = std::array<double, 3>;

constexpr int clusters = 8, stars = 48, all_stars = clusters * stars;
constexpr double time_step = 0.005, softening = 0.05;

// Returns the acceleration at a point that the gravity of all the stars causes.
static Point gravity_at(const Point &at, const std::vector<Point> &positions) {
    Point sum{};
    for (const Point &other : positions) {
        double squared = softening * softening;
        for (int axis = 0; axis < 3; axis++) squared += std::pow(other[axis] - at[axis], 2);
        double divisor = all_stars * squared * std::sqrt(squared);
        for (int axis = 0; axis < 3; axis++) sum[axis] += (other[axis] - at[axis]) / divisor;
    }
    return sum;
}

// Returns a cluster's bounding box as a patch, with its stars counted as cells.
static rankscope_patch bounding_box(int cluster, const std::vector<Point> &positions) {
    rankscope_patch box{};
    box.id = cluster;
    box.cells = stars;
    box.dimensions = 3;
    auto first = positions.begin() + cluster * stars;
    for (int axis = 0; axis < 3; axis++) {
        auto [low, high] = std::minmax_element(first, first + stars,
                                               [&](auto &a, auto &b) { return a[axis] < b[axis]; });
        box.lower[axis] = (*low)[axis];
        box.upper[axis] = (*high)[axis];
    }
    return box;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rankscope_init(MPI_COMM_WORLD);
    int steps = argc > 1 ? std::atoi(argv[1]) : 200, rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    auto first_cluster = [&](int of_rank) { return clusters * of_rank / ranks; };
    // These describe each rank's share of the positions to MPI_Allgatherv, in doubles.
    std::vector<int> counts, offsets;
    for (int each = 0; each < ranks; each++) {
        offsets.push_back(first_cluster(each) * stars * 3);
        counts.push_back(first_cluster(each + 1) * stars * 3 - offsets.back());
    }

    // The clusters start as small clouds on a ring, and move along it.
    std::vector<Point> positions(all_stars), velocities(all_stars);
    for (int star = 0; star < all_stars; star++) {
        double angle = 2 * M_PI * (star / stars) / clusters;
        positions[star] = {std::cos(angle) + 0.25 * std::sin(star * 1.7), std::sin(angle) + 0.25 * std::sin(star * 2.9),
                        0.25 * std::sin(star * 4.1)};
        velocities[star] = {-0.6 * std::sin(angle), 0.6 * std::cos(angle), 0};
    }

    for (int step = 1; step <= steps; step++) {
        std::vector<rankscope_patch> boxes;
        for (int cluster = first_cluster(rank); cluster < first_cluster(rank + 1); cluster++) {
            boxes.push_back(bounding_box(cluster, positions));
        }
        rankscope_set_patches(boxes.data(), boxes.size());

        for (const rankscope_patch &box : boxes) {
            static const uint32_t gravity = rankscope_task_handle("gravity");
            // The task, a named region of code, is timed on this patch until `timed` goes out of scope.
            rankscope::task timed(box.id, gravity);
            double energy = 0;
            for (size_t star = box.id * stars; star < (box.id + 1) * stars; star++) {
                Point acceleration = gravity_at(positions[star], positions);
                for (int axis = 0; axis < 3; axis++) {
                    velocities[star][axis] += acceleration[axis] * time_step;
                    energy += std::pow(velocities[star][axis], 2) / 2;
                }
            }
            rankscope_patch_metric(box.id, "kinetic energy", energy / all_stars, "");
        }
        {
            rankscope::task timed("drift");
            for (int star = first_cluster(rank) * stars; star < first_cluster(rank + 1) * stars; star++) {
                for (int axis = 0; axis < 3; axis++) positions[star][axis] += velocities[star][axis] * time_step;
            }
            MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, positions.data(), counts.data(), offsets.data(),
                           MPI_DOUBLE, MPI_COMM_WORLD);
        }
        rankscope_step_at(step, step * time_step);
    }

    const Point &last = positions.back();
    if (rank == 0) std::printf("last star at %.9f %.9f %.9f\n", last[0], last[1], last[2]);
    rankscope_finalize();
    MPI_Finalize();
}
