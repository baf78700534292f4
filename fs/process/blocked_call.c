#include "fs/process/blocked_call.h"

#include <sched.h>

#include "fs/process/status.h"

enum { QUICK_ATTEMPTS = 20, ATTEMPTS = 5000, PAUSE_MICROSECONDS = 20 };

Fd blocked_call_open(uint32_t thread)
{
    return proc_open(thread, "syscall");
}

static BlockedCall parse_call(char *text)
{
    BlockedCall call = {.number = strtol(text, &text, 10)};
    for (size_t i = 0; i < G_N_ELEMENTS(call.arguments); i++)
        call.arguments[i] = strtoull(text, &text, 16);
    call.sp = strtoull(text, &text, 16);
    call.pc = strtoull(text, &text, 16);
    return call;
}

bool blocked_call_read(Fd file, BlockedCall *call)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        char text[256] = "";
        if (pread(file, text, sizeof text - 1, 0) < 0)
            return false;
        if (g_ascii_isdigit(*text)) {
            *call = parse_call(text);
            return true;
        }
        if (!g_str_has_prefix(text, "running"))
            break;
        if (attempt < QUICK_ATTEMPTS)
            sched_yield();
        else
            g_usleep(PAUSE_MICROSECONDS);
    }
    errno = EAGAIN;
    return false;
}
