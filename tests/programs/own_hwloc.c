/* Uses hwloc itself while it is recorded. With -DANCIENT it claims to be hwloc 1.11 once MPI is up. */
#include "check.h"
#include <hwloc.h>

#ifdef ANCIENT
unsigned hwloc_get_api_version(void) {
    int started;
    MPI_Initialized(&started);
    return started ? 0x00010b00 : HWLOC_API_VERSION;
}
#endif

int main(int argc, char **argv) {
    hwloc_topology_t topology;
    hwloc_bitmap_t before = hwloc_bitmap_alloc(), after = hwloc_bitmap_alloc();
    CHECK(hwloc_topology_init(&topology) == 0 && hwloc_topology_load(topology) == 0);
    hwloc_get_cpubind(topology, before, HWLOC_CPUBIND_THREAD);
    MPI_Init(&argc, &argv);
    find_place();
    MPI_Barrier(WORLD);
    hwloc_get_cpubind(topology, after, HWLOC_CPUBIND_THREAD);
    CHECK(hwloc_bitmap_isequal(before, after) && hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU) > 0);
    hwloc_topology_destroy(topology);
    return MPI_Finalize();
}
