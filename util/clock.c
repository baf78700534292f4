#include "util/clock.h"

#include <glib.h>

enum { SECOND = 1000000000 };

int64_t time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return time_from_timespec(now);
}

int64_t time_from_timespec(struct timespec time)
{
    const int64_t limit = INT64_MAX / SECOND - 1;
    return CLAMP(time.tv_sec, -limit, limit) * SECOND + time.tv_nsec;
}

struct timespec time_to_timespec(int64_t time)
{
    return (struct timespec){time / SECOND - (time % SECOND < 0),
                             (time % SECOND + SECOND) % SECOND};
}
