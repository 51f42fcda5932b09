/* Edits a shared library in place, in two ways that no linker has an option for. scripts/install.sh runs it.
 *
 *   edit-elf weak-imports FILE  Makes the imports that have no symbol version weak. In a back end (librankscope-MPI.so)
 *                               those come from MPI and hwloc, so it then loads without either, and binds them itself.
 *   edit-elf private FILE       Replaces the soname by DT_SYMBOLIC. This is done to rankscope's copy of hwloc, so that
 *                               it never replaces the program's hwloc, and its own calls never go to that one. */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The library, mapped into memory. */
static char *file;

/* Returns the first section of this type, or NULL, and stores the number of its entries in `count`. */
static void *section(Elf64_Word type, size_t *count) {
    const Elf64_Ehdr *header = (Elf64_Ehdr *)file;
    const Elf64_Shdr *sections = (Elf64_Shdr *)(file + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        if (sections[i].sh_type != type) continue;
        *count = sections[i].sh_size / sections[i].sh_entsize;
        return file + sections[i].sh_offset;
    }
    return NULL;
}

/* Returns 0 if the library has no dynamic symbols or no symbol versions. */
static int weaken_imports(void) {
    size_t count = 0;
    const Elf64_Half *versions = section(SHT_GNU_versym, &count);
    Elf64_Sym *symbols = section(SHT_DYNSYM, &count);
    if (!versions || !symbols) return 0;
    for (size_t i = 1; i < count; i++)
        if (symbols[i].st_shndx == SHN_UNDEF && versions[i] <= VER_NDX_GLOBAL)
            symbols[i].st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbols[i].st_info));
    return 1;
}

/* Returns 0 if the library has no soname. */
static int make_private(void) {
    size_t count = 0;
    Elf64_Dyn *entries = section(SHT_DYNAMIC, &count);
    for (size_t i = 0; i < count; i++) {
        if (entries[i].d_tag != DT_SONAME) continue;
        entries[i] = (Elf64_Dyn){.d_tag = DT_SYMBOLIC};
        return 1;
    }
    return 0;
}

int main(int argc, char **argv) {
    struct stat status;
    if (argc != 3) return fputs("usage: edit-elf weak-imports|private FILE\n", stderr), 2;
    int descriptor = open(argv[2], O_RDWR);
    if (descriptor < 0 || fstat(descriptor, &status) != 0) return perror(argv[2]), 1;
    file = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (file == MAP_FAILED) return perror(argv[2]), 1;
    int (*edit)(void) = strcmp(argv[1], "private") == 0 ? make_private : weaken_imports;
    if (memcmp(file, ELFMAG, SELFMAG) != 0 || !edit())
        return fprintf(stderr, "%s is not a shared library as expected\n", argv[2]), 1;
    if (msync(file, status.st_size, MS_SYNC) != 0) return perror(argv[2]), 1;
    return 0;
}
