/* Writes a file with ADIOS2, whose timers are PerfStubs', and adds some annotations through the same copy of it. */
#include <adios2_c.h>
#include <pthread.h>

#include "check.h"

void *ps_timer_create_(const char *name), *ps_create_counter_(const char *name);
char *ps_make_timer_name_(const char *file, const char *function, int line);
void ps_timer_start_(void *timer), ps_timer_stop_(void *timer), ps_sample_counter_(void *counter, double value);
void ps_start_string_(const char *name), ps_stop_string_(const char *name), ps_stop_current_(void);
void ps_dynamic_phase_start_(const char *name, int iteration), ps_dynamic_phase_stop_(const char *name, int iteration);
void ps_set_metadata_(const char *key, const char *value);

static void *stop(void *timer) {
    ps_timer_stop_(timer);
    return NULL;
}

int main(int argc, char **argv) {
    adios2_adios *adios = adios2_init_serial();
    void *timer = ps_timer_create_(ps_make_timer_name_("src/solve.c", "solve", 7));
    void *counter = ps_create_counter_("residual");
    ps_set_metadata_("scheme", "upwind");
    ps_start_string_("whole program");
    ps_start_string_("start-up");
    MPI_Init(&argc, &argv);
    ps_stop_current_();
    find_place();

    void *handed_over = ps_timer_create_("handed over");
    for (int round = 0; round < 200; round++) {
        pthread_t other;
        ps_timer_start_(handed_over);
        CHECK(pthread_create(&other, NULL, stop, handed_over) == 0 && pthread_join(other, NULL) == 0);
    }

    char file[32];
    sprintf(file, "rank%d.bp", rank);
    size_t count = 4, start = 0;
    adios2_io *io = adios2_declare_io(adios, "output");
    adios2_variable *variable =
        adios2_define_variable(io, "u", adios2_type_double, 1, &count, &start, &count, adios2_constant_dims_true);
    adios2_engine *engine = adios2_open(io, file, adios2_mode_write);
    for (int step = 10; step < 15; step++) {
        double u[4] = {step};
        ps_dynamic_phase_start_("iteration", step);
        ps_timer_start_(timer);
        ps_start_string_("overlapping");
        ps_timer_stop_(timer);
        ps_stop_current_();
        ps_sample_counter_(counter, step);
        ps_dynamic_phase_stop_("iteration", step);

        adios2_step_status status;
        ps_dynamic_phase_start_("output", step);
        CHECK(adios2_begin_step(engine, adios2_step_mode_append, -1, &status) == adios2_error_none);
        CHECK(adios2_put(engine, variable, u, adios2_mode_sync) == adios2_error_none);
        CHECK(adios2_end_step(engine) == adios2_error_none);
        ps_dynamic_phase_stop_("output", step);
    }
    MPI_Finalize();
    /* Past the limit, new names take no more memory. */
    void *last[2] = {0};
    for (int name = 0; name < 20000; name++) {
        char text[32];
        sprintf(text, "step %d", name);
        last[name % 2] = ps_timer_create_(text);
    }
    CHECK(argc == 1 || last[0] == last[1]);
    CHECK(adios2_close(engine) == adios2_error_none);
    ps_stop_string_("whole program");
    return adios2_finalize(adios);
}
