/* Runs until told to stop. On "show", each rank prints its step and its variables. The argument names a
 * way in which the ranks differ. */
#include <rankscope.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
    const char *odd = argc > 1 ? argv[1] : "";
    int64_t count = 3, own = 0;
    double rate = 0.5;
    int loud = 0;
    MPI_Comm comm = WORLD;

    MPI_Init(&argc, &argv);
    find_place();
    if (!strcmp(odd, "part")) MPI_Comm_split(WORLD, rank == 0, 0, &comm);
    rankscope_init(comm);
    int steps = -1;
    if (!strcmp(odd, "brief")) steps = 5;
    if (!strcmp(odd, "part")) steps = rank == 0 ? 0 : 5;
    if (!strcmp(odd, "early")) steps = rank == 0 ? 300 : 5;
    if (!strcmp(odd, "uneven")) steps = 5 * (rank + 1);

    for (int step = 1; step - 1 != steps; step++) {
        rankscope_task_begin("work");
        usleep(1000);
        rankscope_task_end("work");
        rankscope_step();
        if (!strcmp(odd, "unlike") && rank == 1) {
            rankscope_finalize();
            rankscope_steer_integer("own", &own, 0, 1);
        }
        rankscope_steer();
        rankscope_steer_integer("count", &count, -5, rank == 0 ? 100 : 4);
        rankscope_steer_real("heating rate", &rate, 0, 2);
        rankscope_steer_flag("loud", &loud);
        if (rankscope_steer_command("show") || step == steps) {
            printf("step %d: %d %.2f %d\n", step, (int)count, rate, loud);
            fflush(stdout);
        }
        if (rankscope_steer_command("stop")) break;
    }
    MPI_Finalize();
    return 0;
}
