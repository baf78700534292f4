/* A report is known by its first line. The second has a checksum of the rest, except in the reports
 * of the first release, which go straight on to <html>. */
#include "results/report/page_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "util/file.h"
#include "util/hash.h"

#define FIRST_LINE "<!DOCTYPE html><!-- powercut report -->\n"
#define ACCESS_LIST "system.posix_acl_access"

static char *page_of(const char *html)
{
    char checksum[HASH_TEXT_SIZE];
    return g_strconcat(FIRST_LINE "<!-- ", hash_format(hash_text(html), checksum), " -->\n", html,
                       NULL);
}

static bool is_unedited_report(const char *path)
{
    char start[sizeof FIRST_LINE] = "";
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autofree char *text = NULL;
    if (read(fd, start, sizeof start - 1) < 0 || strcmp(start, FIRST_LINE) != 0 ||
        !g_file_get_contents(path, &text, NULL, NULL) || !g_str_has_prefix(text, FIRST_LINE))
        return false;
    const char *second = text + strlen(FIRST_LINE), *end = strchr(second, '\n');
    g_autofree char *unedited = end ? page_of(end + 1) : NULL;
    return g_str_has_prefix(second, "<html") || g_strcmp0(text, unedited) == 0;
}

/* `old` has no mode if there is nothing. */
static bool inspect(const char *target, const char *typed, struct stat *old, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(target);
    if (lstat(target, old) != 0) {
        *old = (struct stat){0};
        return (errno == ENOENT && access(parent, W_OK) == 0) ||
               fail_errno(error, "cannot write %s", typed);
    }
    if (!S_ISREG(old->st_mode) || (old->st_size && !is_unedited_report(target)))
        return fail(
            error,
            "%s exists and is not a report as powercut wrote it: remove it, or choose another name",
            typed);
    return access(target, W_OK) == 0 || fail_errno(error, "cannot write %s", typed);
}

bool page_file_is_free(const char *path, GError **error)
{
    g_autofree char *target = path_resolve(path);
    return inspect(target, path, &(struct stat){0}, error);
}

static bool copy_rights(const char *target, const struct stat *old, Fd fd)
{
    char list[4096];
    const ssize_t size = getxattr(target, ACCESS_LIST, list, sizeof list);
    if (size <= 0)
        fremovexattr(fd, ACCESS_LIST); /* one that it got from its directory */
    return fchown(fd, old->st_uid, old->st_gid) == 0 &&
           fchmod(fd, old->st_mode & DEFFILEMODE) == 0 &&
           (size <= 0 || fsetxattr(fd, ACCESS_LIST, list, (size_t)size, 0) == 0);
}

/* Some filesystems lack the flag, and others have no links. */
static bool rename_to_new(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    return errno == EINVAL && link(from, to) == 0 && unlink(from) == 0;
}

bool page_file_write(const char *path, const char *html, GError **error)
{
    g_autofree char *target = path_resolve(path);
    struct stat old;
    if (!inspect(target, path, &old, error)) /* again: making the page may have taken long */
        return false;
    g_autofree char *page = page_of(html);
    g_autofree char *temporary = g_strconcat(target, ".XXXXXX", NULL);
    g_auto(Fd) fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC,
                                   old.st_mode ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    const bool is_whole = (!old.st_mode || copy_rights(target, &old, fd)) &&
                          file_write_at(fd, page, strlen(page), 0) && fsync(fd) == 0;
    if (is_whole &&
        (old.st_mode ? rename(temporary, target) == 0 : rename_to_new(temporary, target)))
        return file_sync_parent(target) || fail_errno(error, "cannot sync %s", path);
    error_set(error, errno, "cannot write %s", path);
    unlink(temporary);
    return false;
}
