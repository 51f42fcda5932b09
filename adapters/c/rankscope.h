/* The rankscope hooks for C and C++: the calls with which a program marks its steps, tasks and patches.
 * rankscope.h is generated from the library's source; do not edit it.
 *
 * A step is one iteration of the main loop. A task is a named piece of work that is timed. A patch is a box of the
 * simulation's domain. MPI calls are measured without any hook.
 *
 * No hook fails, only rankscope_init and rankscope_steer are collective, and all do nothing outside a recording.
 * Every string is NULL or null-terminated UTF-8, and is copied.
 *
 * With -DRANKSCOPE_OFF the hooks compile to nothing, and the program needs no library. */
#ifndef RANKSCOPE_H
#define RANKSCOPE_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

// A box of the simulation's domain, in physical coordinates.
typedef struct {
  // The ID, which stays the same when the patch moves or changes owner.
  uint64_t id;
  // The number of cells. Time that was not measured on a patch is divided in proportion to it.
  uint64_t cells;
  // The level of refinement, from 0. Higher levels are drawn over lower ones.
  uint32_t level;
  // The number of dimensions: 1, 2 or 3.
  uint32_t dimensions;
  double lower[3];
  double upper[3];
} rankscope_patch;

#ifndef RANKSCOPE_OFF
#ifdef __cplusplus
extern "C" {
#endif

// Sets an option of `rankscope run`, such as "output" or "display". Call it before rankscope_init. Flags and
// RANKSCOPE_* variables take precedence over it.
void rankscope_set_option(const char *name, const char *value);

// Starts recording the ranks of `comm`. Call it after MPI_Init. It is collective over `comm`, whose rank 0 writes
// the recording and starts the viewer. Under `rankscope run` all ranks are being recorded already, and this does
// nothing.
void rankscope_init(MPI_Comm comm);

// Does the same as rankscope_init, for a communicator's Fortran handle.
void rankscope_init_f(int comm);

// Ends this rank's recording. MPI_Finalize does so too.
void rankscope_finalize(void);

// Ends one step of the simulation. It is not collective, and ranks may take different numbers of steps.
void rankscope_step(void);

// Ends one step, and gives it the application's own `number` and physical `time`. INT64_MIN stands for the next
// number, and NAN for no time.
void rankscope_step_at(int64_t number, double time);

// Begins a task on this thread. Tasks nest, and are then named "outer/inner".
void rankscope_task_begin(const char *name);

// Begins a task whose time, with that of all tasks inside it, is attributed to the patch with this id.
void rankscope_patch_task_begin(uint64_t patch, const char *name);

// Ends this thread's innermost task, which must have this name.
void rankscope_task_end(const char *name);

// Returns a handle for a task's name. Beginning and ending a task by handle is faster than by name. It may be
// called at any time, even before MPI_Init, and a handle is valid on every thread.
uint32_t rankscope_task_handle(const char *name);

// Does the same as rankscope_task_begin, by handle.
void rankscope_handle_begin(uint32_t handle);

// Does the same as rankscope_patch_task_begin, by handle.
void rankscope_patch_handle_begin(uint64_t patch, uint32_t handle);

// Does the same as rankscope_task_end, by handle.
void rankscope_handle_end(uint32_t handle);

// Adds a task that the application timed itself, such as a GPU kernel. It is listed under the open task,
// but is no part of that task's time or of the rank's compute time.
void rankscope_duration(const char *name, double seconds);

// Does the same as rankscope_duration, and attributes the time to the patch with this id.
void rankscope_patch_duration(uint64_t patch, const char *name, double seconds);

// Declares the `count` patches that this rank owns from now on, replacing any earlier list. They are copied.
void rankscope_set_patches(const rankscope_patch *patches, size_t count);

// Records one sample of a quantity of this rank. The `unit` may be empty or NULL. Values in "bytes" and "ns" are
// shown with prefixes.
void rankscope_metric(const char *name, double value, const char *unit);

// Records one sample of a quantity of the patch with this id.
void rankscope_patch_metric(uint64_t patch, const char *name, double value, const char *unit);

// Records a fact about the run, such as the name of its input file. If ranks give different values, the lowest
// rank's is kept.
void rankscope_metadata(const char *key, const char *value);

// Saves a PNG of the step that has just ended. One rank may call it, or all.
void rankscope_snapshot(const char *name);

// Applies steering changes, and blocks while the run is paused. It is collective over the recorded ranks, so call
// it as you would an MPI collective, usually just after rankscope_step.
void rankscope_steer(void);

// Declares a steerable integer, with a range from `min` to `max` inclusive. If a rankscope_steer has changed it
// since the last call, it stores the new value. Call it after each rankscope_steer. The pointer is not kept.
void rankscope_steer_integer(const char *name, int64_t *value, int64_t min, int64_t max);

// Does the same as rankscope_steer_integer, for a real number.
void rankscope_steer_real(const char *name, double *value, double min, double max);

// Does the same as rankscope_steer_integer, for a flag. A changed flag is set to 0 or 1.
void rankscope_steer_flag(const char *name, int *value);

// Declares a command. Returns 1 if the user has issued it at a rankscope_steer since the last call, and otherwise
// 0.
int rankscope_steer_command(const char *name);

/* These macros skip the call of a task hook outside a recording. Do not use the *_if_on functions or the variable
 * directly. */
#ifdef __GNUC__
extern const unsigned char *const rankscope_phase_v1;
static inline void rankscope_task_begin_if_on(const char *name) {
    if (__atomic_load_n(rankscope_phase_v1, __ATOMIC_RELAXED) == 1) rankscope_task_begin(name);
}
#define rankscope_task_begin(...) rankscope_task_begin_if_on(__VA_ARGS__)
static inline void rankscope_patch_task_begin_if_on(uint64_t patch, const char *name) {
    if (__atomic_load_n(rankscope_phase_v1, __ATOMIC_RELAXED) == 1) rankscope_patch_task_begin(patch, name);
}
#define rankscope_patch_task_begin(...) rankscope_patch_task_begin_if_on(__VA_ARGS__)
static inline void rankscope_task_end_if_on(const char *name) {
    if (__atomic_load_n(rankscope_phase_v1, __ATOMIC_RELAXED) == 1) rankscope_task_end(name);
}
#define rankscope_task_end(...) rankscope_task_end_if_on(__VA_ARGS__)
static inline void rankscope_handle_begin_if_on(uint32_t handle) {
    if (__atomic_load_n(rankscope_phase_v1, __ATOMIC_RELAXED) == 1) rankscope_handle_begin(handle);
}
#define rankscope_handle_begin(...) rankscope_handle_begin_if_on(__VA_ARGS__)
static inline void rankscope_patch_handle_begin_if_on(uint64_t patch, uint32_t handle) {
    if (__atomic_load_n(rankscope_phase_v1, __ATOMIC_RELAXED) == 1) rankscope_patch_handle_begin(patch, handle);
}
#define rankscope_patch_handle_begin(...) rankscope_patch_handle_begin_if_on(__VA_ARGS__)
static inline void rankscope_handle_end_if_on(uint32_t handle) {
    if (__atomic_load_n(rankscope_phase_v1, __ATOMIC_RELAXED) == 1) rankscope_handle_end(handle);
}
#define rankscope_handle_end(...) rankscope_handle_end_if_on(__VA_ARGS__)
#endif

#ifdef __cplusplus
}
#endif
#else
static inline void rankscope_set_option(const char *name, const char *value) { (void)name; (void)value; }
static inline void rankscope_init(MPI_Comm comm) { (void)comm; }
static inline void rankscope_init_f(int comm) { (void)comm; }
static inline void rankscope_finalize(void) { }
static inline void rankscope_step(void) { }
static inline void rankscope_step_at(int64_t number, double time) { (void)number; (void)time; }
static inline void rankscope_task_begin(const char *name) { (void)name; }
static inline void rankscope_patch_task_begin(uint64_t patch, const char *name) { (void)patch; (void)name; }
static inline void rankscope_task_end(const char *name) { (void)name; }
static inline uint32_t rankscope_task_handle(const char *name) { (void)name; return 0; }
static inline void rankscope_handle_begin(uint32_t handle) { (void)handle; }
static inline void rankscope_patch_handle_begin(uint64_t patch, uint32_t handle) { (void)patch; (void)handle; }
static inline void rankscope_handle_end(uint32_t handle) { (void)handle; }
static inline void rankscope_duration(const char *name, double seconds) { (void)name; (void)seconds; }
static inline void rankscope_patch_duration(uint64_t patch, const char *name, double seconds) { (void)patch; (void)name; (void)seconds; }
static inline void rankscope_set_patches(const rankscope_patch *patches, size_t count) { (void)patches; (void)count; }
static inline void rankscope_metric(const char *name, double value, const char *unit) { (void)name; (void)value; (void)unit; }
static inline void rankscope_patch_metric(uint64_t patch, const char *name, double value, const char *unit) { (void)patch; (void)name; (void)value; (void)unit; }
static inline void rankscope_metadata(const char *key, const char *value) { (void)key; (void)value; }
static inline void rankscope_snapshot(const char *name) { (void)name; }
static inline void rankscope_steer(void) { }
static inline void rankscope_steer_integer(const char *name, int64_t *value, int64_t min, int64_t max) { (void)name; (void)value; (void)min; (void)max; }
static inline void rankscope_steer_real(const char *name, double *value, double min, double max) { (void)name; (void)value; (void)min; (void)max; }
static inline void rankscope_steer_flag(const char *name, int *value) { (void)name; (void)value; }
static inline int rankscope_steer_command(const char *name) { (void)name; return 0; }
#endif

#ifdef __cplusplus
#include <string>

namespace rankscope {

/* Times a task until the end of the scope: `rankscope::task timed("flux");`, or `timed(handle)`. */
class task {
public:
#ifdef RANKSCOPE_OFF
    template <class... Arguments> explicit task(const Arguments &...) {}
    ~task() {}
#else
    explicit task(const std::string &name) : name_(name) { rankscope_task_begin(name_.c_str()); }
    task(uint64_t patch, const std::string &name) : name_(name) { rankscope_patch_task_begin(patch, name_.c_str()); }
    explicit task(uint32_t handle) : handle_(handle) { rankscope_handle_begin(handle); }
    task(uint64_t patch, uint32_t handle) : handle_(handle) { rankscope_patch_handle_begin(patch, handle); }
    ~task() { handle_ ? rankscope_handle_end(handle_) : rankscope_task_end(name_.c_str()); }
#endif
    task(const task &) = delete;
    task &operator=(const task &) = delete;

#ifndef RANKSCOPE_OFF
private:
    std::string name_;
    uint32_t handle_ = 0;
#endif
};

} // namespace rankscope
#endif

#endif
