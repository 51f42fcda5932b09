/* Linked into each back end, whose calls of the unwinder the linker's --wrap sends here.
 *
 * A back end has a static copy of GCC's unwinder, since depending on libgcc_s could replace the program's. But an error
 * handler may throw a C++ exception through a wrapper, and only the unwinder that raised it can read its context. So
 * the program's own unwinder is used if it has one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

/* Each of these functions takes at most three words, and returns one or none. */
typedef uintptr_t Function(uintptr_t, uintptr_t, uintptr_t);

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

/* A C++ plug-in may bring libgcc_s later. Our copy can read that one's contexts, but only once a first use has filled
 * its table of register sizes. */
__attribute__((constructor)) static void prepare_static_copy(void) {
    __real__Unwind_Backtrace((uintptr_t)stop_at_first_frame, 0, 0);
}
