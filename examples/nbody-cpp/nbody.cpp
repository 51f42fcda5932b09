// Star clusters under their own gravity. Each cluster is a patch: its box in three dimensions moves with it.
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

static Point pull(const Point &at, const std::vector<Point> &places) {
    Point sum{};
    for (const Point &other : places) {
        double squared = softening * softening;
        for (int axis = 0; axis < 3; axis++) squared += std::pow(other[axis] - at[axis], 2);
        for (int axis = 0; axis < 3; axis++) sum[axis] += (other[axis] - at[axis]) / (all_stars * squared * std::sqrt(squared));
    }
    return sum;
}

static rankscope_patch box_of(int cluster, const std::vector<Point> &places) {
    rankscope_patch box{};
    box.id = cluster;
    box.cells = stars;
    box.dimensions = 3;
    auto first = places.begin() + cluster * stars;
    for (int axis = 0; axis < 3; axis++) {
        auto [low, high] = std::minmax_element(first, first + stars, [&](auto &a, auto &b) { return a[axis] < b[axis]; });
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
    std::vector<int> counts, offsets;
    for (int each = 0; each < ranks; each++) {
        offsets.push_back(first_cluster(each) * stars * 3);
        counts.push_back(first_cluster(each + 1) * stars * 3 - offsets.back());
    }

    // Clusters on a ring, each a small cloud.
    std::vector<Point> places(all_stars), speeds(all_stars);
    for (int star = 0; star < all_stars; star++) {
        double angle = 2 * M_PI * (star / stars) / clusters;
        places[star] = {std::cos(angle) + 0.25 * std::sin(star * 1.7), std::sin(angle) + 0.25 * std::sin(star * 2.9),
                        0.25 * std::sin(star * 4.1)};
        speeds[star] = {-0.6 * std::sin(angle), 0.6 * std::cos(angle), 0};
    }

    for (int step = 1; step <= steps; step++) {
        std::vector<rankscope_patch> boxes;
        for (int cluster = first_cluster(rank); cluster < first_cluster(rank + 1); cluster++) {
            boxes.push_back(box_of(cluster, places));
        }
        rankscope_set_patches(boxes.data(), boxes.size());

        for (const rankscope_patch &box : boxes) {
            static const uint32_t gravity = rankscope_task_handle("gravity");
            rankscope::task timed(box.id, gravity);
            double energy = 0;
            for (size_t star = box.id * stars; star < (box.id + 1) * stars; star++) {
                Point force = pull(places[star], places);
                for (int axis = 0; axis < 3; axis++) energy += std::pow(speeds[star][axis] += force[axis] * time_step, 2) / 2;
            }
            rankscope_patch_metric(box.id, "kinetic energy", energy / all_stars, "");
        }
        {
            rankscope::task timed("drift");
            for (int star = first_cluster(rank) * stars; star < first_cluster(rank + 1) * stars; star++) {
                for (int axis = 0; axis < 3; axis++) places[star][axis] += speeds[star][axis] * time_step;
            }
            MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, places.data(), counts.data(), offsets.data(), MPI_DOUBLE,
                           MPI_COMM_WORLD);
        }
        rankscope_step_at(step, step * time_step);
    }

    if (rank == 0) std::printf("last star at %.9f %.9f %.9f\n", places.back()[0], places.back()[1], places.back()[2]);
    rankscope_finalize();
    MPI_Finalize();
}
