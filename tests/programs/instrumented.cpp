// For -finstrument-functions. Prints how often it called its tiny function.
#include <rankscope.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static jmp_buf escape;
static volatile sig_atomic_t alarms;

namespace mesh {
int tiny(int cell) { return cell % 2; }

void sweep() {
    rankscope::task timed("by hand");
    MPI_Barrier(WORLD);
}

void open_a_task() { rankscope_task_begin("outlives its function"); }
void give_up() { longjmp(escape, 1); }
void attempt() {
    if (!setjmp(escape)) give_up();
}
void last() {}
void twin() { rankscope::task timed("mesh::twin"); }
}  // namespace mesh

static void on_alarm(int) { alarms = alarms + 1; }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    mesh::sweep();
    mesh::open_a_task();
    rankscope_task_end("outlives its function");
    mesh::attempt();
    mesh::last();
    mesh::twin();

    // A child does nothing of rankscope's, so it gets no handle.
    pid_t child = fork();
    if (child == 0) mesh::last(), _exit(rankscope_task_handle("in a child") != 0);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    // The handler is instrumented too, and lands in every part of the recorder.
    if (argc > 1) {
        itimerval often = {{0, 200}, {0, 200}};
        signal(SIGALRM, on_alarm);
        mesh::tiny(0);
        on_alarm(0);
        setitimer(ITIMER_REAL, &often, nullptr);
        while (alarms < 1000) {
            mesh::sweep();
            for (int cell = 0; cell < 50; cell++) mesh::tiny(cell);
            rankscope_step();
        }
        for (alarms = 0; alarms < 1000;) {
            rankscope_task_begin("by hand");
            rankscope_task_end("by hand");
        }
        signal(SIGALRM, SIG_IGN);
    }
    long calls = 0;
    for (double start = MPI_Wtime(); MPI_Wtime() < start + 0.5 || calls < 20000; calls++) mesh::tiny(0);
    printf("%ld", calls);
    MPI_Finalize();
    mesh::last();
}
