/* Sends a back end's calls of the unwinder to the program's own unwinder, if the program has one. This file is linked
 * into each back end (librankscope-openmpi.so or librankscope-mpich.so) with the linker's --wrap option.
 *
 * A back end has a static copy of GCC's unwinder, because a dependency on libgcc_s could replace the program's version.
 * But an MPI error handler may throw a C++ exception through a wrapper, and only the unwinder that raised an exception
 * can read its context. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

/* Each of these functions takes at most three words, and returns one or none. */
typedef uintptr_t Function(uintptr_t, uintptr_t, uintptr_t);

/* Defines __wrap_NAME, which calls the program's NAME or else the static copy, __real_NAME. The call of dlerror clears
 * the error of a failed look-up, so that the program does not find it. */
#define FORWARD(name) \
    Function __real_##name; \
    static Function *next##name = __real_##name; \
    __attribute__((constructor)) static void find##name(void) { \
        if (dlsym(RTLD_DEFAULT, "_Unwind_Resume")) *(void **)&next##name = dlsym(RTLD_DEFAULT, #name); \
        dlerror(); \
    } \
    __attribute__((visibility("hidden"))) uintptr_t __wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c) { \
        return next##name(a, b, c); \
    }

/* scripts/install.sh reads the names from these lines. */
FORWARD(_Unwind_RaiseException)
FORWARD(_Unwind_Resume)
FORWARD(_Unwind_DeleteException)
FORWARD(_Unwind_Backtrace)
FORWARD(_Unwind_GetLanguageSpecificData)
FORWARD(_Unwind_GetRegionStart)
FORWARD(_Unwind_GetTextRelBase)
FORWARD(_Unwind_GetDataRelBase)
FORWARD(_Unwind_GetIP)
FORWARD(_Unwind_GetIPInfo)
FORWARD(_Unwind_SetIP)
FORWARD(_Unwind_SetGR)

static uintptr_t stop_at_first_frame(void) { return 5; /* _URC_END_OF_STACK */ }

/* A C++ plug-in may load libgcc_s later. The static copy can read that unwinder's contexts, but only after a first use
 * has filled its table of register sizes. This backtrace is that first use. */
__attribute__((constructor)) static void prepare_static_copy(void) {
    __real__Unwind_Backtrace((uintptr_t)stop_at_first_frame, 0, 0);
}
