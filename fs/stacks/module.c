#include "fs/stacks/module.h"

#include <gelf.h>
#include <string.h>

#include "util/array.h"

static bool is_runtime(const char *name)
{
    static const char *const prefixes[] = {"libc.so",  "libc-2.", "libpthread",
                                           "ld-linux", "ld-musl", "libstdc++"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static Elf *open_elf(Fd file)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    if (header && header->e_machine == EM_X86_64)
        return elf;
    elf_end(elf);
    return NULL;
}

static void list_segments(Module *module)
{
    size_t size = 0;
    elf_rawfile(module->elf, &size);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(module->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_offset <= size &&
            segment.p_filesz <= size - segment.p_offset)
            g_array_append_val(module->segments, segment);
}

static Elf_Data *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
            return elf_rawdata(section, NULL);
    return NULL;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const Range *)a)->from, ((const Range *)b)->from);
}

/* The function that an entry of an unwind table covers, which libdw does not tell. This reads the
 * encodings that compilers use; any other gives a range outside the code, which is then left out.
 */
static Range covered_by(const Dwarf_FDE *entry, bool is_loaded, uint64_t own_address)
{
    struct {
        int32_t distance;
        uint32_t length;
    } relative = {0};
    struct {
        uint64_t start, length;
    } absolute = {0};
    const size_t size = entry->end - entry->start;
    memcpy(&relative, entry->start, MIN(size, sizeof relative));
    memcpy(&absolute, entry->start, MIN(size, sizeof absolute));
    const uint64_t start = is_loaded ? own_address + relative.distance : absolute.start;
    return (Range){start, start + (is_loaded ? relative.length : absolute.length)};
}

/* From an unwind table, as that survives stripping. */
static void list_functions(Module *module, const char *table_name)
{
    GElf_Shdr section;
    Elf_Data *table = find_section(module->elf, table_name, &section);
    if (!table || section.sh_flags & SHF_COMPRESSED)
        return;
    const bool is_loaded = section.sh_flags & SHF_ALLOC;
    const unsigned char *format = elf64_getehdr(module->elf)->e_ident;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0; dwarf_next_cfi(format, table, is_loaded, at, &at, &entry) == 0;) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        const uint64_t offset = entry.fde.start - (const uint8_t *)table->d_buf;
        const Range function = covered_by(&entry.fde, is_loaded, section.sh_addr + offset);
        if (module_code(module, function))
            g_array_append_val(module->functions, function);
    }
}

Module *module_new(const char *path, Fd file)
{
    Module *module = g_new(Module, 1);
    *module = (Module){.name = g_path_get_basename(path),
                       .file = file,
                       .elf = open_elf(file),
                       .segments = ARRAY_NEW(GElf_Phdr),
                       .functions = ARRAY_NEW(Range),
                       .rules = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    module->is_runtime = is_runtime(module->name);
    fstat(file, &module->as_opened);
    if (module->elf) {
        module->unwind_table = dwarf_getcfi_elf(module->elf);
        list_segments(module);
        list_functions(module, ".eh_frame");
        list_functions(module, ".debug_frame");
        g_array_sort(module->functions, compare_starts);
    }
    return module;
}

void module_free(Module *module)
{
    g_hash_table_unref(module->rules);
    g_array_unref(module->functions);
    g_array_unref(module->segments);
    dwarf_cfi_end(module->unwind_table);
    dwarf_end(module->dwarf);
    elf_end(module->elf);
    fd_close(&module->file);
    g_free(module->name);
    g_free(module);
}

ModuleFate module_fate(const Module *module)
{
    struct stat now;
    if (module->file < 0 || fstat(module->file, &now) != 0)
        return MODULE_INTACT;
    if (now.st_size != module->as_opened.st_size ||
        now.st_mtim.tv_sec != module->as_opened.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != module->as_opened.st_mtim.tv_nsec)
        return MODULE_OVERWRITTEN;
    return now.st_nlink ? MODULE_INTACT : MODULE_UNLINKED;
}

uint64_t module_address(const Module *module, uint64_t file_offset)
{
    ARRAY_EACH (const GElf_Phdr, segment, module->segments)
        if (segment->p_flags & PF_X && file_offset - segment->p_offset <= segment->p_filesz)
            return file_offset - segment->p_offset + segment->p_vaddr;
    return file_offset;
}

static const uint8_t *bytes_of(const Module *module, const GElf_Phdr *segment)
{
    return (const uint8_t *)elf_rawfile(module->elf, NULL) + segment->p_offset;
}

const uint8_t *module_code(const Module *module, Range addresses)
{
    ARRAY_EACH (const GElf_Phdr, segment, module->segments)
        if (segment->p_flags & PF_X && segment->p_vaddr <= addresses.from &&
            !range_is_empty(addresses) && addresses.to - segment->p_vaddr <= segment->p_filesz)
            return bytes_of(module, segment) + (addresses.from - segment->p_vaddr);
    return NULL;
}

/* Looks for lea distance(%rip), %register. */
static bool computes_address(const uint8_t *code, const GElf_Phdr *segment, uint64_t address)
{
    enum { LENGTH = 6 };
    for (uint64_t at = 0; at + LENGTH <= segment->p_filesz; at++)
        if (code[at] == 0x8d && (code[at + 1] & 0xc7) == 0x05 &&
            segment->p_vaddr + at + LENGTH + read_int32(code + at + 2) == address)
            return true;
    return false;
}

bool module_may_point_to(const Module *module, uint64_t address)
{
    g_assert(module->elf);
    const bool is_movable = elf64_getehdr(module->elf)->e_type == ET_DYN;
    const size_t width = is_movable ? sizeof(uint64_t) : sizeof(uint32_t);
    ARRAY_EACH (const GElf_Phdr, segment, module->segments) {
        const uint8_t *bytes = bytes_of(module, segment);
        if (memmem(bytes, segment->p_filesz, &address, width) ||
            (segment->p_flags & PF_X && computes_address(bytes, segment, address)))
            return true;
    }
    return false;
}

static int compare_to_range(const void *address, const void *range)
{
    const uint64_t wanted = *(const uint64_t *)address;
    return (wanted >= ((const Range *)range)->to) - (wanted < ((const Range *)range)->from);
}

const void *find_range(const GArray *sorted, uint64_t address)
{
    return sorted->len ? bsearch(&address, sorted->data, sorted->len,
                                 g_array_get_element_size((GArray *)sorted), compare_to_range)
                       : NULL;
}

Range module_function(const Module *module, uint64_t address)
{
    const Range *function = find_range(module->functions, address);
    return function ? *function : (Range){0, 0};
}

Dwarf_Frame *module_frame_layout(Module *module, uint64_t address)
{
    Dwarf_Frame *layout;
    if (dwarf_cfi_addrframe(module->unwind_table, address, &layout) == 0)
        return layout;
    /* Code built without unwind tables may have the same in its debug information. */
    if (module->elf && !module->dwarf)
        module->dwarf = dwarf_begin_elf(module->elf, DWARF_C_READ, NULL);
    return dwarf_cfi_addrframe(dwarf_getcfi(module->dwarf), address, &layout) == 0 ? layout : NULL;
}
