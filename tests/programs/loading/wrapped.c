/* Prints those of the names on its standard input that lead into librankscope. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    char name[128];
    Dl_info found;
    while (scanf("%127s", name) == 1)
        if (dladdr(dlsym(RTLD_DEFAULT, name), &found) && strstr(found.dli_fname, "librankscope")) puts(name);
    return 0;
}
