#include "crashgen/campaign/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { LOG_INTERVAL = 30 * G_TIME_SPAN_SECOND };

void progress_say(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "\r%.79s\033[K", line);
}

void progress_erase(void)
{
    progress_say("%s", "");
}

void progress_show(Progress *progress)
{
    const int64_t now = g_get_monotonic_time();
    const double rate = (double)(progress->done - progress->done_before) * G_TIME_SPAN_SECOND /
                        (double)(now - progress->started + 1);
    double left = (double)(progress->deadline - now) / G_TIME_SPAN_SECOND;
    char total[24] = "", time_left[32] = "";
    if (progress->total != UINT64_MAX) {
        snprintf(total, sizeof total, "/%" PRIu64, progress->total);
        if (rate > 0)
            left = MIN(left, ((double)progress->total - (double)progress->done) / rate);
    }
    if (progress->is_shrinking)
        g_strlcpy(time_left, ", shrinking", sizeof time_left);
    else if (left < 1e8)
        snprintf(time_left, sizeof time_left, ", %d:%02d left", (int)MAX(left, 0) / 60,
                 (int)MAX(left, 0) % 60);
    g_autofree char *line =
        g_strdup_printf("%s: %" PRIu64 "%s states, %" PRIu64 " failed, %.0f/s%s", progress->label,
                        progress->done, total, progress->failed, rate, time_left);
    if (isatty(STDERR_FILENO)) {
        progress_say("%s", line);
    } else if (now - MAX(progress->started, progress->logged) >= LOG_INTERVAL) {
        progress->logged = now;
        fprintf(stderr, "%s\n", line);
    }
}
