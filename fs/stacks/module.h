/* An executable or shared library that a workload has mapped. Its addresses are those in the file's
 * own headers, which are the same in every process. */
#pragma once

#include <elfutils/libdw.h>
#include <string.h>
#include <sys/stat.h>

#include "trace/tree/extents.h"
#include "util/file.h"

typedef struct {
    /* These never change, so any thread may read them. */
    char *name;
    Fd file; /* -1 if it could not be opened */
    struct stat as_opened;
    bool is_runtime; /* the C library or its like */

    Elf *elf; /* NULL unless it is readable and for x86-64 */
    Dwarf *dwarf;
    Dwarf_CFI *unwind_table;
    GArray *segments, *functions;
    GHashTable *rules; /* kept by rule_at */
} Module;

typedef struct {
    Module *module;
    uint64_t address; /* to which the call returns */
} Frame;

/* Takes over `file`. */
Module *module_new(const char *path, Fd file);
void module_free(Module *module);

typedef enum {
    MODULE_INTACT,
    MODULE_UNLINKED,
    MODULE_OVERWRITTEN /* nothing may be read from it any more */
} ModuleFate;
ModuleFate module_fate(const Module *module);

uint64_t module_address(const Module *module, uint64_t file_offset);
/* NULL unless all of the range is code. */
const uint8_t *module_code(const Module *module, Range addresses);
/* The function that holds the address; empty if that is not known. */
Range module_function(const Module *module, uint64_t address);
/* Whether the address is exported, stored or computed anywhere. This reads the whole module. */
bool module_may_point_to(const Module *module, uint64_t address);
/* The call frame information for the address, or NULL. The caller frees it. */
Dwarf_Frame *module_frame_layout(Module *module, uint64_t address);

static inline int32_t read_int32(const uint8_t *code)
{
    int32_t value;
    memcpy(&value, code, sizeof value);
    return value;
}

/* In an array of structures that start with a Range, the one that holds the address, or NULL. */
const void *find_range(const GArray *sorted, uint64_t address);
