#include "fs/process/status.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

Fd proc_open(uint32_t thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

uint64_t proc_number(uint32_t thread, const char *name, const char *key, int base)
{
    char text[4096] = "\n";
    g_autofree char *label = g_strdup_printf("\n%s:", key);
    g_auto(Fd) file = proc_open(thread, name);
    const char *line = read(file, text + 1, sizeof text - 2) > 0 ? strstr(text, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static bool peek(Fd dir, const char *name, struct statx *status)
{
    return statx(dir, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, status) == 0;
}

bool proc_identify(uint32_t thread, int descriptor, dev_t *device, uint64_t *inode)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/fd/%d", thread, descriptor);
    struct statx status;
    if (!peek(AT_FDCWD, path, &status))
        return false;
    *device = makedev(status.stx_dev_major, status.stx_dev_minor);
    *inode = status.stx_ino;
    return true;
}

bool proc_can_talk(uint32_t thread)
{
    g_auto(Fd) theirs = proc_open(thread, "fd");
    g_auto(Fd) ours = proc_open((uint32_t)getpid(), "fd");
    g_autoptr(GPtrArray) names = theirs < 0 ? NULL : file_list(theirs);
    if (!names || proc_status_number(thread, "Threads", 10) > 1)
        return true;
    for (guint i = 0; i < names->len; i++) {
        struct statx status, own;
        if (peek(theirs, names->pdata[i], &status) &&
            (S_ISSOCK(status.stx_mode) || S_ISFIFO(status.stx_mode)) &&
            !(peek(ours, names->pdata[i], &own) && own.stx_ino == status.stx_ino))
            return true;
    }
    return false;
}
