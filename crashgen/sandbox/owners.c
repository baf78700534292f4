#include "crashgen/sandbox/owners.h"

#include "util/array.h"

/* A file belongs to whoever made it. Several makers mean that root ran the workload. */
static uint32_t infer_user(const Trace *trace)
{
    uint32_t user = UNKNOWN_USER;
    for (Ino ino = trace_start(trace)->last_ino + 1; ino <= trace->last_ino; ino++) {
        const uint32_t maker = trace_birth(trace, ino)->uid;
        if (user != UNKNOWN_USER && maker != user)
            return 0;
        user = maker;
    }
    return user;
}

Rights rights_of_workload(const Trace *trace)
{
    const Credentials *recorder = &trace->recorder;
    if (!recorder->is_known)
        return (Rights){.uid = infer_user(trace)};
    GArray *groups = g_array_copy(recorder->groups);
    ARRAY_PUSH(groups, uint32_t, recorder->gid);
    return (Rights){.uid = recorder->uid, .groups = groups};
}

Rights rights_of_this_process(void)
{
    GArray *groups = ARRAY_NEW(uint32_t);
    g_array_set_size(groups, (guint)getgroups(0, NULL));
    if (getgroups((int)groups->len, (gid_t *)(void *)groups->data) < 0)
        g_array_set_size(groups, 0);
    ARRAY_PUSH(groups, uint32_t, getegid());
    return (Rights){.uid = geteuid(), .groups = groups};
}

void rights_clear(Rights *rights)
{
    g_clear_pointer(&rights->groups, g_array_unref);
}

/* In the place of the owner's bits. */
static mode_t bits_for(const Rights *rights, const struct stat *status)
{
    const mode_t of_group = (status->st_mode & S_IRWXG) << 3,
                 of_others = (status->st_mode & S_IRWXO) << 6;
    /* The checker's own files have its own user. */
    if (rights->uid == 0 || rights->uid == UNKNOWN_USER || status->st_uid == rights->uid ||
        status->st_uid == geteuid())
        return status->st_mode & S_IRWXU;
    if (!rights->groups)
        return of_group | of_others;
    ARRAY_EACH (const uint32_t, group, rights->groups)
        if (*group == status->st_gid)
            return of_group;
    return of_others;
}

void rights_show_as_own(const Rights *rights, struct stat *status)
{
    status->st_mode = (status->st_mode & ~(mode_t)S_IRWXU) | bits_for(rights, status);
    status->st_uid = geteuid();
    status->st_gid = getegid();
}
