/* Sums up the operations of the built-in WAL so far in a key. Two runs with one key have the same
 * crash states under every model, with the same verdicts, and still do after the same further
 * operations. They may differ in inode numbers, in times, and in the order of the acks. */
#pragma once

#include "trace/format/op.h"

typedef struct CrashKey CrashKey;

CrashKey *crash_key_new(void);
void crash_key_free(CrashKey *key);

/* Back to an empty directory. */
void crash_key_reset(CrashKey *key);
/* Writes are of whole pages, and a rename stays in its directory and replaces nothing. */
void crash_key_add(CrashKey *key, const Op *op);
/* What has been added is the starting tree. */
void crash_key_start(CrashKey *key);

Hash crash_key_value(CrashKey *key);
/* What stands for the inode's number in that value. */
Hash crash_key_label(const CrashKey *key, Ino ino);
